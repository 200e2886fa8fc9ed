//! Dates, times, zones and intervals as a template's values.

use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr};

use super::Value;
use crate::value::{Date, Interval, Zone};

/// Python's `time`. Its day is the one that `strftime` shows for it.
#[derive(Debug)]
pub struct Clock(pub Date);

impl Clock {
    pub fn value(of: Date) -> Value {
        Value::from_object(Self(Date { day: jiff::civil::date(1900, 1, 1), ..of }))
    }
}

impl Object for Interval {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        !self.0.is_zero()
    }
}

macro_rules! plain_objects {
    ($($kind:ty),+) => {$(
        impl Object for $kind {
            fn repr(self: &Arc<Self>) -> ObjectRepr {
                ObjectRepr::Plain
            }
        }
    )+};
}

plain_objects!(Date, Clock, Zone);
