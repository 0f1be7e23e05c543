//! A declared format and JSON Schema, ready to check values.

use jsonschema::error::ValidationErrorKind::{AdditionalProperties, UnevaluatedProperties};
use jsonschema::{Draft, PatternOptions, ValidationError, Validator};
use latchd_core::{Data, Error, Format, Schema};
use serde_json::{Value, json};

use super::cost::{Estimate, TooCostly, looks_at_unevaluated, resolve};
use super::document::{Document, Fault};

const SCHEMA_BYTES: usize = 64 << 10;
const SCHEMA_OBJECTS: usize = 2048;
const PATTERNS: usize = 64;
/// Of one pattern, once it is compiled.
const PATTERN_BYTES: usize = 1 << 20;
/// The validator recurses, and references can chain all of a schema's objects. Unused stack takes no memory.
const STACK_BYTES: usize = 128 << 20;

/// Gives the first value that does not fit, by its index. Fails if the schema itself is wrong.
pub(super) fn first_fault(schema: &Schema, values: &[&Data]) -> Result<Option<(usize, Fault)>, Error> {
    Error::check_size("the schema", schema.json_schema.bytes().len(), SCHEMA_BYTES)?;
    let check = || {
        let compiled = compile(schema.json_schema.bytes())
            .map_err(|fault| Error::BadArgument(format!("the schema is refused: {fault}")))?;
        let mut faults = values.iter().map(|value| check(schema.format, compiled.as_ref(), value).err());
        Ok((0..values.len()).find_map(|index| Some((index, faults.next()??))))
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, check);
        thread.ok().and_then(|thread| thread.join().ok()).unwrap_or(Err(Error::Overloaded))
    })
}

fn fault(cause: impl Into<String>) -> Fault {
    Fault { line: None, cause: cause.into() }
}

fn too_costly(_: TooCostly) -> Fault {
    fault("validation would take too long or nest too deep: make the schema simpler or the value smaller")
}

fn compile(text: &[u8]) -> Result<Option<(Value, Validator)>, Fault> {
    if text.is_empty() {
        return Ok(None);
    }
    let document = Document::parse(Format::Json, text)?;
    check_limits(&document.value)?;
    let patterns = PatternOptions::regex().size_limit(PATTERN_BYTES).dfa_size_limit(PATTERN_BYTES);
    let options =
        jsonschema::options().offline().should_validate_formats(false).with_pattern_options(patterns);
    let validator = options.build(&document.value).map_err(|error| explain(&document, &error))?;
    Ok(Some((document.value, validator)))
}

/// Allows only the references that the estimate of the cost can follow.
fn check_limits(root: &Value) -> Result<(), Fault> {
    let id = if Draft::default().detect(root) == Draft::Draft4 { "id" } else { "$id" };
    let (mut objects, mut patterns) = (0, 0);
    let mut estimate = Estimate::new(root);
    let mut unseen = vec![root];
    while let Some(part) = unseen.pop() {
        unseen.extend(part.as_array().into_iter().flatten());
        let Some(keywords) = part.as_object() else { continue };
        unseen.extend(keywords.values());
        objects += 1;
        patterns += usize::from(part["pattern"].is_string());
        patterns += part["patternProperties"].as_object().map_or(0, |each| each.len());
        if objects > SCHEMA_OBJECTS || patterns > PATTERNS {
            return Err(fault(format!("it has over {SCHEMA_OBJECTS} objects or {PATTERNS} patterns")));
        }
        if let Some(reference) = part["$ref"].as_str().filter(|target| resolve(root, target).is_none()) {
            return Err(fault(format!(
                "$ref {reference:?} is not a pointer into this schema, such as #/$defs/NAME: none is fetched"
            )));
        }
        let below_top = [id, "$schema"].into_iter().filter(|_| !std::ptr::eq(part, root));
        if let Some(name) =
            below_top.chain(["$dynamicRef", "$recursiveRef"]).find(|name| part[name].is_string())
        {
            return Err(fault(format!("{name} is not supported there: use $ref and $defs")));
        }
        // Compiling these follows their references.
        if looks_at_unevaluated(keywords) {
            estimate.add(part, &json!({})).map_err(too_costly)?;
        }
    }
    estimate.add(root, &json!({})).map_err(too_costly)
}

fn check(format: Format, compiled: Option<&(Value, Validator)>, value: &Data) -> Result<(), Fault> {
    let document = Document::parse(format, value.get().ok_or_else(|| fault("the value is null"))?)?;
    let Some((schema, validator)) = compiled else { return Ok(()) };
    Estimate::new(schema).add(schema, &document.value).map_err(too_costly)?;
    validator.validate(&document.value).map_err(|error| explain(&document, &error))
}

/// It does not quote the value, which may be a secret and may be logged.
fn explain(document: &Document<'_>, error: &ValidationError<'_>) -> Fault {
    let pointer = error.instance_path().as_str();
    let keys = pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"));
    let mut path: Vec<_> = keys.collect();
    if let AdditionalProperties { unexpected } | UnevaluatedProperties { unexpected } = error.kind() {
        path.extend(unexpected.first().cloned());
    }
    let place = if pointer.is_empty() { String::new() } else { format!("{pointer:.100}: ") };
    Fault { line: document.line_of(&path), cause: format!("{place}{}", error.masked()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(format: Format, schema: &Value, value: &str) -> String {
        let data = |text: &str| Data::new(Some(text.as_bytes())).unwrap();
        match first_fault(&Schema { format, json_schema: data(&schema.to_string()) }, &[&data(value)]) {
            Ok(None) => "fits".into(),
            Ok(Some((_, fault))) => fault.to_string(),
            Err(error) => error.to_string(),
        }
    }

    #[track_caller]
    fn says(verdict: String, expected: &str) {
        assert!(verdict.contains(expected), "{verdict:?} lacks {expected:?}");
    }

    #[test]
    fn a_fault_has_its_line_and_cause_in_each_format() {
        let port = json!({ "properties": { "port": { "type": "integer" } }, "additionalProperties": false });
        let schema = json!({ "properties": { "hosts": { "items": port } }, "required": ["hosts"] });
        let wrong_type = ": /hosts/1/port: value is not of type \"integer\"";
        for (format, text, line) in [
            (Format::Json, "\u{feff}{\"hosts\": [\r\n{\"port\": 1},\r\n{\"port\": @}\r\n]}", 3),
            (Format::Yaml, "\u{feff}day: 2020-01-01\r\nhosts:\r\n- port: 1\r\n- port: @\r\nlast: 1\r\n", 4),
            (
                Format::Toml,
                "\u{feff}day = 2020-01-01\r\n[[hosts]]\r\nport = 1\r\n[[hosts]]\r\nport = @\r\n",
                5,
            ),
        ] {
            let with = |port| verdict(format, &schema, &text.replace('@', port));
            assert_eq!(with("2"), "fits");
            assert_eq!(with("\"x\""), format!("line {line}{wrong_type}"));
            assert_eq!(with("[2]"), format!("line {line}{wrong_type}"));
            says(with("]"), &format!("line {line}: not valid"));
        }
        says(
            verdict(Format::Yaml, &schema, "hosts:\n- port: 1\n  prot: 2\n"),
            "line 3: /hosts/0: Additional",
        );
        for (format, text) in [(Format::Json, "{}"), (Format::Yaml, "a: 1"), (Format::Toml, "a = 1")] {
            assert_eq!(verdict(format, &schema, text), "line 1: \"hosts\" is a required property");
        }
    }

    #[test]
    fn a_schema_refers_only_to_itself() {
        let tree = json!({ "$defs": { "t": { "items": { "$ref": "#/$defs/t" } } }, "$ref": "#/$defs/t" });
        assert_eq!(verdict(Format::Json, &tree, "[[], [[]]]"), "fits");
        says(verdict(Format::Json, &json!({ "$ref": "other.json" }), "1"), "none is fetched");
        says(
            verdict(Format::Json, &json!({ "type": "nubmer" }), "1"),
            "the schema is refused: line 1: /type",
        );
    }

    #[test]
    fn ordinary_values_are_judged_rightly() {
        let uuid = json!({ "pattern": "^[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}$" });
        let many = json!(vec!["00000000-0000-0000-0000-000000000000"; 5000]).to_string();
        assert_eq!(verdict(Format::Json, &json!({ "items": uuid }), &many), "fits");
        let bounded = json!({ "properties": { "x": { "type": ["number", "null"], "maximum": 100 } } });
        says(verdict(Format::Toml, &bounded, "x = inf"), "/x");
    }

    #[test]
    fn work_without_bound_is_refused() {
        let chain = |length: usize, link: fn(Value) -> Value| {
            let mut all: Vec<_> =
                (1..=length).map(|next| link(json!({ "$ref": format!("#/d/{next}") }))).collect();
            all.push(json!({}));
            json!({ "d": all, "properties": { "a": { "$ref": "#/d/0" } } })
        };
        let doubling = chain(40, |next| json!({ "allOf": [next, next] }));
        for schema in [doubling, chain(2000, |next| next), chain(1000, |next| json!({ "not": next }))] {
            says(verdict(Format::Json, &schema, r#"{"a": 1}"#), "too long or nest too deep");
        }
        says(verdict(Format::Json, &json!({ "$ref": "#" }), "1"), "too long or nest too deep");
        let slow = json!({ "pattern": "(a{1,60}){1,60}b" });
        says(verdict(Format::Json, &slow, &format!("{:?}", "a".repeat(500_000))), "too long");

        let aliases = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(1000));
        says(verdict(Format::Yaml, &json!({}), &aliases), "not valid YAML");
        for (format, start) in [(Format::Json, ""), (Format::Yaml, ""), (Format::Toml, "a = ")] {
            says(verdict(format, &json!({}), &format!("{start}{}", "[".repeat(100_000))), "not valid");
        }
    }
}
