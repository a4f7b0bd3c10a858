//! The kinds of join, which differ in what becomes of a row that has no partner.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    /// The left rows that have a partner, once each.
    Semi,
    /// The left rows that have none.
    Anti,
    /// SQL's `NOT IN`. As `Anti`, but a null key on either side may equal any key of the other.
    NullAwareAnti,
    /// Every left row, once, with whether it has a partner.
    Mark,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinSide {
    Left,
    Right,
}

impl JoinKind {
    /// The join of pairs that also keeps the unmatched rows of these sides.
    pub fn keeping(left: bool, right: bool) -> Self {
        match (left, right) {
            (false, false) => Self::Inner,
            (true, false) => Self::Left,
            (false, true) => Self::Right,
            (true, true) => Self::Full,
        }
    }

    pub fn gives_pairs(self) -> bool {
        matches!(self, Self::Inner | Self::Left | Self::Right | Self::Full)
    }

    /// Whether it gives rows of `side` by themselves, and so must know which of them have matched.
    pub(super) fn gives_lone_rows(self, side: JoinSide) -> bool {
        match side {
            JoinSide::Left => !matches!(self, Self::Inner | Self::Right),
            JoinSide::Right => matches!(self, Self::Right | Self::Full),
        }
    }

    pub(super) fn keeps_unmatched(self, side: JoinSide) -> bool {
        self.gives_lone_rows(side) && self != Self::Semi
    }
}

impl JoinSide {
    pub const BOTH: [Self; 2] = [Self::Left, Self::Right];

    pub fn other(self) -> Self {
        if self == Self::Left { Self::Right } else { Self::Left }
    }
}
