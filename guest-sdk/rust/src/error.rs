//! The error that sends a row to the dead-letter output.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::panic::Location;

/// A result whose error is [`Error`] unless it says otherwise.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a row, a group or a hook failed.
///
/// `?` converts any standard error: its type's name becomes the dead letter's `class`, its chain of sources joins the
/// `msg`, and the place of the `?` is the `stack`. No backtrace is taken, so failing is cheap.
pub struct Error(Box<Details>);

struct Details {
    message: Cow<'static, str>,
    class: Option<Cow<'static, str>>,
    location: &'static Location<'static>,
}

impl Error {
    /// An error with this message and no class, located at the caller.
    #[cold]
    #[track_caller]
    pub fn new(message: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(Details { message: message.into(), class: None, location: Location::caller() }))
    }

    /// Sets the dead letter's `class`, by which a pipeline can tell one kind of failure from another.
    #[must_use]
    pub fn with_class(mut self, class: impl Into<Cow<'static, str>>) -> Self {
        self.0.class = Some(class.into());
        self
    }

    /// The dead letter's `msg`.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The dead letter's `class`.
    pub fn class(&self) -> Option<&str> {
        self.0.class.as_deref()
    }

    /// Where the error was made or converted.
    pub fn location(&self) -> &'static Location<'static> {
        self.0.location
    }

    pub(crate) fn stack(&self) -> String {
        format!("{}:{}", self.0.location.file(), self.0.location.line())
    }
}

// `Error` cannot be a standard error itself, or this would overlap with `From<T> for T`.
impl<E: std::error::Error> From<E> for Error {
    #[cold]
    #[track_caller]
    fn from(error: E) -> Self {
        let mut message = error.to_string();
        for source in std::iter::successors(error.source(), |source| source.source()) {
            let _ = write!(message, ": {source}");
        }
        Self::new(message).with_class(short_name(std::any::type_name::<E>()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(class) = self.class() {
            write!(f, "{class}: ")?;
        }
        write!(f, "{self}, at {}", self.stack())
    }
}

/// A type's name without its path. A bare `Error` says nothing, so that one keeps its module: `io::Error`.
fn short_name(type_name: &'static str) -> Cow<'static, str> {
    let path = type_name.split_once('<').map_or(type_name, |(path, _)| path);
    let mut segments = path.rsplit("::");
    let name = segments.next().unwrap_or(path);
    match segments.find(|module| *module != "error") {
        Some(module) if name == "Error" => format!("{module}::Error").into(),
        _ => name.into(),
    }
}

/// Returns early with an [`Error`] whose message is formatted as by `format!`.
#[macro_export]
macro_rules! bail {
    ($($message:tt)+) => {
        return ::core::result::Result::Err($crate::Error::new(::std::format!($($message)+)))
    };
}

/// Returns early with an [`Error`] unless a condition holds. The message is formatted as by `format!`.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => $crate::bail!($($message)+),
        }
    };
}

/// Converts whatever error a function returns.
///
/// `Returned(error).into_error()` resolves to [`ByFrom`](returned::ByFrom) where that applies, and otherwise, one
/// reference further on, to [`ByDisplay`](returned::ByDisplay), which serves `String` and `Box<dyn Error>`.
#[doc(hidden)]
pub mod returned {
    use super::Error;

    pub struct Returned<E>(pub E);

    pub trait ByFrom {
        fn into_error(self) -> Error;
    }

    impl<E> ByFrom for Returned<E>
    where
        Error: From<E>,
    {
        #[track_caller]
        fn into_error(self) -> Error {
            Error::from(self.0)
        }
    }

    pub trait ByDisplay {
        fn into_error(self) -> Error;
    }

    impl<E: std::fmt::Display> ByDisplay for &Returned<E> {
        #[track_caller]
        fn into_error(self) -> Error {
            Error::new(format!("{:#}", self.0))
        }
    }
}
