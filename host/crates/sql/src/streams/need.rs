//! Why a stream cannot have some part of a query, and what to write instead.

use cofferdam_data::base::Error;
use datafusion::common::DataFusionError;

use crate::text::carried;

/// A node that needs all of some rows at once.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Group,
    Distinct,
    Over,
    Sort,
    Limit,
    Join,
}

impl Need {
    /// As a query spells it, so that an error can point there.
    fn name(self) -> &'static str {
        match self {
            Self::Group => "an aggregate or `GROUP BY`",
            Self::Distinct => "`DISTINCT`",
            Self::Over => "`OVER`",
            Self::Sort => "`ORDER BY`",
            Self::Limit => "`LIMIT`",
            Self::Join => "a `JOIN` or subquery",
        }
    }

    pub fn refuse_endless(self) -> DataFusionError {
        let help = match self {
            Self::Group | Self::Distinct => {
                "group by a window too, as in `GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE)`, or give this transform `windowing`"
            }
            Self::Over | Self::Sort | Self::Limit => {
                "give this transform `windowing`, such as `{type: fixed, size: 1m}`, and the query applies to each window"
            }
            Self::Join => {
                "bound the times, as in `AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' HOUR`, or give this transform `windowing`"
            }
        };
        let cause = format!("{} over all of a stream would have to keep it for ever, or take rows back", self.name());
        carried(Error::invalid(cause).help(help))
    }

    pub fn refuse_across_windows(self) -> DataFusionError {
        let help = match self {
            Self::Group | Self::Distinct => "select the window's start and end, and group by those too",
            Self::Over => "select the window's start and end, and put those in PARTITION BY",
            Self::Sort | Self::Limit => {
                "number each window's rows with `ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY …)`, \
                 and keep the first with WHERE"
            }
            Self::Join => "give both sides the same windows, and join on their starts and ends too, or bound the times",
        };
        carried(
            Error::invalid(format!("{} across a stream's windows would have to take rows back", self.name()))
                .help(help),
        )
    }

    pub fn refuse_panes(self) -> DataFusionError {
        let cause = format!("{} in windows that fire more than once would have to take rows back", self.name());
        carried(Error::invalid(cause).help("leave `trigger` and `allowed_lateness` out of the `windowing`"))
    }
}
