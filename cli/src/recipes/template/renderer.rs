//! Renders a template, and learns from that which services and configs it uses.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::{fs, mem};

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Serde, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value, path_loader};
use parking_lot::Mutex;

use super::sources::{Snapshot, Source, Sources};

pub struct Renderer {
    environment: Arc<Environment<'static>>,
    name: String,
    pass: Arc<Mutex<Pass>>,
}

/// One run through the template.
#[derive(Default)]
struct Pass {
    known: Snapshot,
    used: BTreeSet<Source>,
}

impl Renderer {
    /// Fails on a syntax error.
    pub fn load(file: &Path) -> Result<Self> {
        let text = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
        let name = file.display().to_string();
        let mut environment = Environment::new();
        environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build()?);
        environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        // The library would choose a way of escaping by the file's name.
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        let beside = path_loader(file.parent().unwrap_or(Path::new(".")).to_owned());
        environment
            .set_loader(move |name| Ok(beside(name)?.map(|found| without_bom(found.source()).to_owned())));
        environment.add_template_owned(name.clone(), without_bom(&text).to_owned())?;

        let pass = Arc::new(Mutex::new(Pass::default()));
        let shared = pass.clone();
        environment.add_function("service", move |name: &str, options: Kwargs| {
            shared.lock().service(name, &options)
        });
        let shared = pass.clone();
        environment
            .add_function("config", move |name: &str, options: Kwargs| shared.lock().config(name, &options));
        environment.add_function("fail", |message: String| Err::<Value, _>(problem(message)));
        environment.add_filter("fromjson", from_json);
        Ok(Self { environment: Arc::new(environment), name, pass })
    }

    /// Runs the template again until it uses no source that is new, since one value can name the next source.
    pub async fn render(&self, sources: &mut Sources) -> Result<String> {
        loop {
            let known = sources.snapshot().await;
            *self.pass.lock() = Pass { known, used: BTreeSet::new() };
            let (environment, name) = (self.environment.clone(), self.name.clone());
            // On another thread, so that a slow template delays no signal.
            let rendered =
                tokio::task::spawn_blocking(move || environment.get_template(&name)?.render(())).await?;
            let Pass { used, .. } = mem::take(&mut *self.pass.lock());
            if !sources.add(&used) {
                // A pass that failed has not come to all that the template uses.
                let text = rendered?;
                sources.retain(&used);
                return Ok(text);
            }
        }
    }
}

impl Pass {
    /// `None` if the source is new. The result of this pass is then thrown away.
    fn read(&mut self, source: Source) -> Option<Result<Value, String>> {
        let found = self.known.get(&source).cloned();
        self.used.insert(source);
        found
    }

    fn service(&mut self, name: &str, options: &Kwargs) -> Result<Value, Error> {
        let zone = options.get::<Option<String>>("zone")?.unwrap_or_default();
        let metadata = options.get::<Option<Value>>("meta")?.as_ref().map(to_metadata).transpose()?;
        options.assert_all_used()?;
        let source = Source::Service { name: name.to_owned(), zone, metadata: metadata.unwrap_or_default() };
        // Going on with no instances finds the other new sources in the same pass.
        let found = self.read(source).unwrap_or_else(|| Ok(Vec::<Value>::new().into()));
        found.map_err(|why| problem(format!("cannot read service {name}: {why}")))
    }

    fn config(&mut self, name: &str, options: &Kwargs) -> Result<Value, Error> {
        let default = options.has("default").then(|| options.get::<Value>("default")).transpose()?;
        options.assert_all_used()?;
        match self.read(Source::Config(name.to_owned())) {
            Some(Err(why)) => Err(problem(format!("cannot read config {name}: {why}"))),
            Some(Ok(value)) if !value.is_none() => Ok(value),
            _ => default.ok_or_else(|| problem(format!("config {name} has no value"))),
        }
    }
}

fn to_metadata(map: &Value) -> Result<BTreeMap<String, String>, Error> {
    if map.kind() != ValueKind::Map {
        return Err(problem(r#"meta takes a map, such as {"version": "2"}"#.to_owned()));
    }
    map.try_iter()?.map(|key| Ok((key.to_string(), map.get_item(&key)?.to_string()))).collect()
}

fn from_json(text: &str) -> Result<Value, Error> {
    let parsed = serde_json::from_str::<serde_json::Value>(without_bom(text));
    parsed.map(|json| Serde(json).into()).map_err(|error| problem(format!("not JSON: {error}")))
}

fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

fn problem(detail: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, detail)
}
