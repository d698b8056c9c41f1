#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if !data.is_ascii() {
        tfinspect::fuzzing::feed(data);
    }
});
