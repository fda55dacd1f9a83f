//! Writes the JavaScript that loads a wasm file. The generator must be of exactly the version that
//! the file was built with, which sharing a lock file ensures.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, wasm, folder] = &Vec::from_iter(std::env::args_os())[..] else {
        return Err("usage: unsmear-bindgen WASM FOLDER".into());
    };
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    bindgen.input_path(wasm).web(true)?.typescript(true).omit_default_module_path(false).out_name("core");
    Ok(bindgen.remove_name_section(true).generate(folder)?)
}
