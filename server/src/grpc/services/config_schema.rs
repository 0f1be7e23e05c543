//! Declaring and reading what a config's values must be.

use latchd_core::{Data, Error, Node, Schema};
use latchd_proto::v1::{self, GetSchemaRequest, SetSchemaRequest, SetSchemaResponse};
use latchd_recipes::config;

use crate::grpc::convert::{self, fenced};
use crate::grpc::routes::{Authority, Routes};
use crate::schema::{check_declaration, format_named, name_of_format};
use crate::share::LARGE;

pub(super) fn add(routes: &mut Routes) {
    routes.intervene(Authority::Caller, |reading, request: SetSchemaRequest| {
        reading.afford(|| LARGE)?;
        let path = config::path(&request.name)?;
        let node = reading.tree.find(&path)?;
        let schema = match (request.format.as_str(), request.json_schema.as_bytes()) {
            ("", []) => None,
            ("", _) => return Err(Error::BadArgument("a schema needs a format: json, yaml or toml".into())),
            (format, text) => {
                Some(Schema { format: format_named(format)?, json_schema: Data::new(Some(text))? })
            }
        };
        schema.iter().try_for_each(|schema| check_declaration(schema, node))?;
        let acl = convert::acl_or_open(&request.acl, reading.tree.caller())?;
        let plan = config::set_schema(path, schema, node.map(Node::values_zxid).unwrap_or_default(), acl);
        Ok((fenced(request.fence, plan)?, SetSchemaResponse {}))
    });
    routes.read(|reading, GetSchemaRequest { name }| {
        let declared = reading.tree.find(&config::path(&name)?)?.and_then(Node::schema);
        Ok(declared.map_or_else(v1::Schema::default, |(schema, _)| v1::Schema {
            format: name_of_format(schema.format).to_owned(),
            json_schema: String::from_utf8_lossy(schema.json_schema.bytes()).into_owned(),
        }))
    });
}
