//! The `sequence` lookup: `start=1 end=9 stride=2 format=web%02d`, or `1-9/2:web%02d`.

use super::with_inline_options;
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, bounded, fail};
use crate::template::object::{Python, Value, int};
use crate::template::python::format::percent;
use crate::template::python::numbers::parse_int;

pub fn sequence(mut args: Args) -> Result<Vec<Value>> {
    if args.positional.is_empty() && !args.named.is_empty() {
        args.positional.push("".into());
    }
    with_inline_options(args, |shortcut, mut options| {
        options.named.extend(expand(shortcut).into_iter().map(|(name, value)| (name.into(), value.into())));
        numbers(options)
    })
}

fn expand(shortcut: &str) -> Vec<(&str, &str)> {
    let (rest, format) = shortcut.split_once(':').unwrap_or((shortcut, ""));
    let (rest, stride) = rest.split_once('/').unwrap_or((rest, ""));
    let (start, end) = rest.split_once('-').unwrap_or(("", rest));
    let options = [("start", start), ("end", end), ("stride", stride), ("format", format)];
    options.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

fn numbers(options: Args) -> Result<Vec<Value>> {
    let [start, end, count, stride, format] = options.bind(["start", "end", "count", "stride", "format"])?;
    let number = |value: &Value| {
        let number = parse_int(&value.text()?, 10).filter(|number| i64::try_from(*number).is_ok());
        number.ok_or_else(|| Fault::new(format!("'{value}' is not an integer")))
    };
    let [start, end, count, stride] = [start, end, count, stride].map(|given| given.given().map(number).transpose());
    let (start, stride) = (start?.unwrap_or(1), stride?.unwrap_or(1));
    let count = match (end?, count?) {
        (Some(_), Some(_)) | (None, None) => fail!("give either 'end' or 'count'"),
        _ if stride == 0 => 0,
        (Some(end), _) if (end - start).signum() == -stride.signum() => {
            fail!("a stride of {stride} does not lead from {start} to {end}")
        }
        (Some(end), _) => (end - start) / stride + 1,
        // As in Ansible, counting down gives one or two more than were asked for.
        (_, Some(count @ 1..)) => (count * stride - 1) / stride + 1,
        (_, Some(count)) => count,
    };
    let format = format.string_or("%d")?;
    (0..bounded(count)?).map(|index| percent(&format.as_str().into(), &int(start + stride * index as i128))).collect()
}
