//! Columns of lists that the host may hold back, and hand over a page at a time.

use std::collections::BTreeMap;
use std::iter::FusedIterator;
use std::ops::Range;
use std::rc::Rc;
use std::{fmt, vec};

use super::list::ListWriter;
use super::offsets::Offsets;
use super::{Buffers, Data, FromColumn, Owned, Type};
use crate::Result;
use crate::abi::PagedList;

/// How many elements are decoded at once from a list that came with its row.
const INLINE_PAGE_LENGTH: usize = 1024;

/// A list that may be larger than the sandbox's memory, such as the `values` of a GroupByKey.
///
/// It can be iterated any number of times, and an iterator holds one page. Only a field of the input row itself is
/// paged; anywhere else the list comes whole. A test can make one from a `Vec`.
///
/// ```
/// use cofferdam_sdk::{Paged, Row, map};
///
/// #[derive(Row)]
/// struct Group<'a> {
///     values: Paged<'a, f64>,
/// }
///
/// #[map]
/// fn above_mean(Group { values }: Group<'_>) -> i64 {
///     let mean = values.iter().sum::<f64>() / values.len() as f64;
///     values.iter().filter(|value| *value > mean).count() as i64
/// }
///
/// assert_eq!(above_mean(Group { values: vec![1.0, 2.0, 9.0].into() }), 1);
/// ```
pub struct Paged<'a, T>(Source<'a, T>);

enum Source<'a, T> {
    Inline { decode: Decode<'a, T>, elements: Range<usize> },
    Host(PagedList),
}

type Decode<'a, T> = Rc<dyn Fn(Range<usize>) -> Vec<T> + 'a>;

impl<'a, T: Owned> Paged<'a, T> {
    /// The number of elements, which is known without reading any. It may not fit the sandbox's `usize`.
    pub fn len(&self) -> u64 {
        match &self.0 {
            Source::Inline { elements, .. } => elements.len() as u64,
            Source::Host(list) => list.length as u64,
        }
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements, from the first. The iterator panics if the host cannot give a page.
    pub fn iter(&self) -> PagedIter<'a, T> {
        self.clone().into_iter()
    }

    fn page(&self, offset: u64) -> Vec<T> {
        match &self.0 {
            Source::Inline { decode, elements } => {
                let start = elements.start + offset as usize;
                decode(start..elements.end.min(start + INLINE_PAGE_LENGTH))
            }
            Source::Host(list) => list.page(offset).unwrap_or_else(|error| panic!("cannot read a paged list: {error}")),
        }
    }
}

impl<T> Clone for Paged<'_, T> {
    fn clone(&self) -> Self {
        Self(match &self.0 {
            Source::Inline { decode, elements } => {
                Source::Inline { decode: Rc::clone(decode), elements: elements.clone() }
            }
            Source::Host(list) => Source::Host(*list),
        })
    }
}

impl<T: Owned> fmt::Debug for Paged<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Paged").field("len", &self.len()).finish_non_exhaustive()
    }
}

impl<T: Owned> Default for Paged<'_, T> {
    fn default() -> Self {
        Self(Source::Inline { decode: Rc::new(|_| Vec::new()), elements: 0..0 })
    }
}

impl<T: Owned + Clone> From<Vec<T>> for Paged<'_, T> {
    fn from(list: Vec<T>) -> Self {
        Self(Source::Inline { elements: 0..list.len(), decode: Rc::new(move |range| list[range].to_vec()) })
    }
}

impl<'a, T: Owned> IntoIterator for Paged<'a, T> {
    type Item = T;
    type IntoIter = PagedIter<'a, T>;

    fn into_iter(self) -> PagedIter<'a, T> {
        PagedIter { list: self, page: vec::IntoIter::default(), fetched: 0 }
    }
}

impl<'a, T: Owned> IntoIterator for &Paged<'a, T> {
    type Item = T;
    type IntoIter = PagedIter<'a, T>;

    fn into_iter(self) -> PagedIter<'a, T> {
        self.iter()
    }
}

/// One pass over a [`Paged`] list.
pub struct PagedIter<'a, T> {
    list: Paged<'a, T>,
    page: vec::IntoIter<T>,
    fetched: u64,
}

impl<T: Owned> PagedIter<'_, T> {
    fn turn_page(&mut self) -> Option<T> {
        // The spent page is freed before the next one arrives.
        self.page = vec::IntoIter::default();
        if self.fetched < self.list.len() {
            self.page = self.list.page(self.fetched).into_iter();
            self.fetched += self.page.len() as u64;
        }
        self.page.next()
    }
}

impl<T: Owned> Iterator for PagedIter<'_, T> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        self.page.next().or_else(|| self.turn_page())
    }
}

impl<T: Owned> FusedIterator for PagedIter<'_, T> {}

pub struct PagedReader<'a, T> {
    offsets: Offsets<'a>,
    decode: Decode<'a, T>,
    held_back: BTreeMap<usize, PagedList>,
}

impl<T: Owned> Data for Paged<'_, T> {
    type Borrowing<'a> = Paged<'a, T>;
    type Reader<'a> = PagedReader<'a, T>;
    type Writer = ListWriter<T::Writer>;

    const IS_PAGED: bool = true;

    fn data_type() -> Type {
        Vec::<T>::data_type()
    }

    fn open<'a>(buffers: &mut Buffers<'a>, rows: usize) -> Result<PagedReader<'a, T>> {
        let offsets = Offsets::open(buffers, rows)?;
        let elements = T::open(buffers, offsets.end())?;
        let decode = Rc::new(move |range: Range<usize>| range.map(|index| T::read(&elements, index)).collect());
        Ok(PagedReader { offsets, decode, held_back: BTreeMap::new() })
    }

    fn hold_back(reader: &mut PagedReader<'_, T>, list: PagedList) {
        reader.held_back.insert(list.row as usize, list);
    }

    fn write(&self, writer: &mut Self::Writer) {
        writer.offsets.push(self.iter().inspect(|element| element.write(&mut writer.elements)).count());
    }
}

impl<'v, 'a: 'v, T: Owned> FromColumn<'a> for Paged<'v, T> {
    #[inline]
    fn read(reader: &PagedReader<'a, T>, row: usize) -> Self {
        Self(match reader.held_back.get(&row) {
            Some(list) => Source::Host(*list),
            None => Source::Inline { decode: reader.decode.clone(), elements: reader.offsets.range(row) },
        })
    }
}
