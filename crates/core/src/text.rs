//! Making outside text safe to store.

/// Replaces NUL, which Postgres stores in neither `text` nor `jsonb`.
pub fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// The first `max_bytes` of `text`, made storable.
pub fn excerpt(text: &str, max_bytes: usize) -> String {
    storable(&text[..text.floor_char_boundary(max_bytes)])
}

/// Applies [`storable`] to every string and key of a JSON value.
pub fn make_storable(value: &mut serde_json::Value) {
    use serde_json::Value;
    match value {
        Value::String(text) => *text = storable(text),
        Value::Array(items) => items.iter_mut().for_each(make_storable),
        Value::Object(fields) => {
            fields.values_mut().for_each(make_storable);
            *fields = std::mem::take(fields).into_iter().map(|(key, field)| (storable(&key), field)).collect();
        }
        _ => {}
    }
}
