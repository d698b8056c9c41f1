complete -c tfconvert -l to -d 'What to write [default: from the extension of -o]' -r -f -a "stablehlo\t'StableHLO as text (.mlir)'
stablehlo-bytecode\t'A portable StableHLO artifact (.mlirbc)'
savedmodel\t'A SavedModel folder that runs the module through XlaCallModule'
safetensors\t'The weights alone (.safetensors)'
npz\t'The weights alone (.npz)'"
complete -c tfconvert -s o -l output -d 'Where to write; a name that ends in .zst is compressed [default: standard output]' -r -F
complete -c tfconvert -l target-version -d 'The StableHLO version of the bytecode [default: the oldest from 1.0.0 on that can express the module]' -r
complete -c tfconvert -l weights -d 'Make the weights named arguments, and write them to this file' -r -F
complete -c tfconvert -l state -d 'What becomes of variables that a call changes' -r -f -a "first-call\t'Convert the first call, with a warning'
explicit\t'Make them extra arguments and results, keyed state/NAME'"
complete -c tfconvert -l grad -d 'Also give gradient/KEY for each of these, from an input cotangent/KEY for each floating-point output' -r -f -a "inputs\t'The floating-point inputs'
variables\t'The trainable variables, by their checkpoint keys'
all\t'Both'"
complete -c tfconvert -l for -d 'Rewrite what this compiler cannot take, and refuse what cannot be rewritten' -r -f -a "xla\t'XLA, as in JAX and in TensorFlow\'s XlaCallModule'
iree\t'IREE'"
complete -c tfconvert -l quantize -d 'Use int8 inside the module; its inputs and outputs stay floats' -r -f -a "weights\t'Only the stored weights'
dynamic\t'Products too, with the ranges of their inputs measured in each run'
static\t'Products too, with calibrated or learnt ranges'"
complete -c tfconvert -l calibrate -d 'Take static ranges from these samples: a feed, a .jsonl or TFRecord file, or a folder of them' -r -F
complete -c tfconvert -l calibration-method -d 'How a range follows from the samples [default: min-max]' -r -f -a "min-max\t'The least and the greatest value'
average\t'The mean of each sample\'s least and greatest'
percentile\t'Without the rarest values at each end'
mse\t'The range with the least squared error'"
complete -c tfconvert -l percentile -d 'Calibrate by this percentile [default for that method: 99.99]' -r
complete -c tfconvert -l save-ranges -d 'Write the calibrated ranges to this file' -r -F
complete -c tfconvert -l ranges -d 'Take static ranges from a file that --save-ranges wrote' -r -F
complete -c tfconvert -l samples -d 'Measure the loss on these samples [default: those of --calibrate]' -r -F
complete -c tfconvert -l quantize-skip -d 'Leave the layers with this in their names, or in their weights\' names, as floats; `*` and `?` are wildcards' -r
complete -c tfconvert -l report -d 'Write the sizes and the errors, with every layer, to this file' -r -F
complete -c tfconvert -l max-error -d 'The relative error that --verify allows each output of a quantized module [default: 0.05]' -r
complete -c tfconvert -l feed -d 'Inputs: an .npz, .safetensors or JSON file, KEY=FILE.npy, or a bare .npy for a single input' -r -F
complete -c tfconvert -l expect -d 'Compare the outputs with these recorded ones; tfconvert takes several, each after its own --feed' -r -F
complete -c tfconvert -l seed -d 'The seed of random inputs' -r
complete -c tfconvert -l rtol -d 'Relative tolerance [default: by dtype, 1e-4 for float32]' -r
complete -c tfconvert -l atol -d 'Absolute tolerance [default: by dtype, 1e-5 for float32]' -r
complete -c tfconvert -l tags -d 'The MetaGraph with exactly these tags [default: the only one, else serve]' -r
complete -c tfconvert -l signature -d 'The signature or StableHLO function [default: the only one, else serving_default or main]' -r
complete -c tfconvert -l inputs -d 'Feed these tensors, or these of the signature\'s keys, instead of all its inputs' -r
complete -c tfconvert -l outputs -d 'Fetch these tensors, or these of the signature\'s keys, instead of all its outputs' -r
complete -c tfconvert -l shape -d 'Fix an input\'s shape; `?` stays dynamic, a name ties dimensions together, `KEY=` is a scalar, and `*` in KEY matches several' -r
complete -c tfconvert -l platform -d 'The platform to take from a module that was exported for several [default: cpu]' -r
complete -c tfconvert -l op-library -d 'An MLIR file whose functions define the ops of the same names, in StableHLO\'s or TensorFlow\'s ops' -r -F
complete -c tfconvert -l unknown-ops -d 'What to do with ops that have no StableHLO form' -r -f -a "refuse\t'Refuse the model, and name them all'
custom-call\t'Keep each as a stablehlo.custom_call of the op\'s name'"
complete -c tfconvert -l result-types -d 'The result types of such a node or op type, where the graph does not record them; repeatable' -r
complete -c tfconvert -l split -d 'Write a folder: the dense core as StableHLO, and the strings, tables and parsing beside it'
complete -c tfconvert -l strip-locations -d 'Leave out the names of the nodes that ops came from'
complete -c tfconvert -l elide-constants -d 'Leave large constants out of the text, which is then for reading only'
complete -c tfconvert -l all-signatures -d 'Convert every signature, each as a function of its name; they share their weights'
complete -c tfconvert -l composites -d 'Keep high-level ops (softmax, GELU, norms, attention, Einsum, resize, marked functions) as stablehlo.composite'
complete -c tfconvert -l no-dynamic-reshape -d 'Spell ops as --for iree does, so that no dynamic_reshape is left'
complete -c tfconvert -l verify -d 'Read the result back and run it, and keep it only if its outputs are right'
complete -c tfconvert -l sync -d 'Wait until the output is on the disk before giving it its name, so that a power cut cannot leave a part of it'
complete -c tfconvert -l quantized-types -d 'Write StableHLO\'s !quant.uniform types, and not arithmetic on plain integers'
complete -c tfconvert -s h -l help -d 'Print help (see more with \'--help\')'
complete -c tfconvert -s V -l version -d 'Print version'
