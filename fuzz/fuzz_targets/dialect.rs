#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    tfinspect::fuzzing::dialect(data);
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    tfinspect_fuzz::mutate_mlir(data, size, max_size, seed)
});
