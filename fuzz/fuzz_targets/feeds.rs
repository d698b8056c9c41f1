#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if str::from_utf8(data).is_ok() {
        tfinspect::fuzzing::feed(data);
    }
});
