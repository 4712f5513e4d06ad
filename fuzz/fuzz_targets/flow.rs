#![no_main]

mod front_end;

libfuzzer_sys::fuzz_target!(|text: &str| {
    front_end::compile(text);
});
