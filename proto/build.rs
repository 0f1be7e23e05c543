//! Compiles the `.proto` files without protoc.

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use prost_build::{Service, ServiceGenerator};

/// Adds to tonic's stubs a `Method` for each request type, so that code can be generic over calls.
struct WithMethods(Box<dyn ServiceGenerator>);

impl ServiceGenerator for WithMethods {
    fn generate(&mut self, service: Service, code: &mut String) {
        for method in service.methods.iter().filter(|method| !method.client_streaming) {
            let name = format!("{}/{}", service.proto_name, method.proto_name);
            let (request, response) = (&method.input_type, &method.output_type);
            writeln!(
                code,
                "impl crate::Method for {request} {{
                    const NAME: &'static str = {name:?};
                    type Response = {response};
                }}"
            )
            .expect("a string accepts any write");
        }
        self.0.generate(service, code);
    }

    fn finalize(&mut self, code: &mut String) {
        self.0.finalize(code);
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=latchd");
    let mut files: Vec<_> =
        fs::read_dir("latchd/v1")?.map(|file| Ok(file?.path())).collect::<std::io::Result<_>>()?;
    files.sort();
    let descriptors = protox::compile(files, ["."])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), prost::Message::encode_to_vec(&descriptors))?;

    let stubs = tonic_prost_build::configure().build_server(false).service_generator();
    prost_build::Config::new()
        .bytes([".latchd.v1.Call.request", ".latchd.v1.Reply.response"])
        .btree_map(["."])
        .service_generator(Box::new(WithMethods(stubs)))
        .compile_fds(descriptors)?;
    Ok(())
}
