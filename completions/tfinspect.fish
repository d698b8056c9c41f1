# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_tfinspect_global_optspecs
    string join \n h/help V/version
end

function __fish_tfinspect_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_tfinspect_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_tfinspect_using_subcommand
    set -l cmd (__fish_tfinspect_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c tfinspect -n "__fish_tfinspect_needs_command" -s h -l help -d 'Print help'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -s V -l version -d 'Print version'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -f -a "summary" -d 'Describe a model on one screen; plain `tfinspect MODEL` does the same'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -f -a "signatures" -d 'List the inputs and outputs of every signature'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -f -a "variables" -d 'List the weights: a checkpoint\'s variables, and the constants of a frozen graph or a module'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -f -a "tables" -d 'List the lookup tables, whether they come from constants, an asset or the checkpoint'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -f -a "ops" -d 'Count the ops that a signature reaches, through calls and into embedded modules'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -f -a "modules" -d 'List the StableHLO modules that XlaCallModule nodes hold'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -f -a "layers" -d 'List the layers with their kinds, output shapes, parameters and FLOPs, as Keras\'s summary does'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -f -a "graph" -d 'Show what a signature computes: a tree of functions and nodes, a picture of the layers, or a page to explore'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -f -a "cost" -d 'Count the FLOPs, parameter bytes and peak activation memory of one call, by op and by scope'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -f -a "audit" -d 'Find Python in Keras\'s metadata, and ops that are not known to be pure: files, network, Python, printing, unknown ops. Runs nothing'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -f -a "show" -d 'Print signatures as `saved_model_cli show` does, with its flags'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -f -a "diff" -d 'Compare two models by meaning: signatures, graph, weights, assets, tables and, with --run, outputs'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -f -a "snapshot" -d 'Describe a model in YAML to commit: signatures, structure, weight hashes and statistics. `diff` accepts it'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -f -a "run" -d 'Run a signature, and save or check its outputs'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -f -a "check" -d 'Check that a model is whole: checksums, fingerprint, graph, variables and StableHLO modules'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -f -a "recorder" -d 'Print a Python script that records a signature\'s inputs and outputs wherever TensorFlow is'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -f -a "completions" -d 'Print the shell completions of tfinspect and tfconvert'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -f -a "man" -d 'Write the man pages of tfinspect, its commands and tfconvert'
complete -c tfinspect -n "__fish_tfinspect_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand summary" -l tags -d 'The MetaGraph with exactly these tags [default: the only one, else serve]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand summary" -l format -d 'How to print the report' -r -f -a "table\t''
json\t''
yaml\t''"
complete -c tfinspect -n "__fish_tfinspect_using_subcommand summary" -s h -l help -d 'Print help'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand signatures" -l format -d 'How to print the report' -r -f -a "table\t''
json\t''
yaml\t''"
complete -c tfinspect -n "__fish_tfinspect_using_subcommand signatures" -s h -l help -d 'Print help'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand variables" -l filter -d 'Only names or keys that contain this; with `*` or `?`, that match it whole; repeatable' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand variables" -l print -d 'Print the values of the weight with this name or key' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand variables" -l limit -d 'The most values to print' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand variables" -l tags -d 'The MetaGraph with exactly these tags [default: the only one, else serve]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand variables" -l format -d 'How to print the report' -r -f -a "table\t''
json\t''
yaml\t''"
complete -c tfinspect -n "__fish_tfinspect_using_subcommand variables" -l stats -d 'Read the values, and add their range, mean, deviation, zeros, NaNs, infinities and histogram'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand variables" -s h -l help -d 'Print help'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand tables" -l print -d 'Print the entries of the table with this name' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand tables" -l limit -d 'The most entries to print' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand tables" -l tags -d 'The MetaGraph with exactly these tags [default: the only one, else serve]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand tables" -l format -d 'How to print the report' -r -f -a "table\t''
json\t''
yaml\t''"
complete -c tfinspect -n "__fish_tfinspect_using_subcommand tables" -s h -l help -d 'Print help'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand ops" -l format -d 'How to print the report' -r -f -a "table\t''
json\t''
yaml\t''"
complete -c tfinspect -n "__fish_tfinspect_using_subcommand ops" -l tags -d 'The MetaGraph with exactly these tags [default: the only one, else serve]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand ops" -l signature -d 'The signature or StableHLO function [default: the only one, else serving_default or main]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand ops" -l inputs -d 'Feed these tensors, or these of the signature\'s keys, instead of all its inputs' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand ops" -l outputs -d 'Fetch these tensors, or these of the signature\'s keys, instead of all its outputs' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand ops" -l shape -d 'Fix an input\'s shape; `?` stays dynamic, a name ties dimensions together, `KEY=` is a scalar, and `*` in KEY matches several' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand ops" -l platform -d 'The platform to take from a module that was exported for several [default: cpu]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand ops" -l all -d 'Count every node of the graph and the function library instead, reached or not'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand ops" -s h -l help -d 'Print help'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand modules" -l extract -d 'Write each module, byte for byte, to a numbered file in this folder' -r -F
complete -c tfinspect -n "__fish_tfinspect_using_subcommand modules" -l tags -d 'The MetaGraph with exactly these tags [default: the only one, else serve]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand modules" -l format -d 'How to print the report' -r -f -a "table\t''
json\t''
yaml\t''"
complete -c tfinspect -n "__fish_tfinspect_using_subcommand modules" -s h -l help -d 'Print help'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand layers" -l depth -d 'Levels of layers inside layers [default: 1]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand layers" -l format -d 'How to print the report' -r -f -a "table\t''
json\t''
yaml\t''"
complete -c tfinspect -n "__fish_tfinspect_using_subcommand layers" -l tags -d 'The MetaGraph with exactly these tags [default: the only one, else serve]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand layers" -l signature -d 'The signature or StableHLO function [default: the only one, else serving_default or main]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand layers" -l inputs -d 'Feed these tensors, or these of the signature\'s keys, instead of all its inputs' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand layers" -l outputs -d 'Fetch these tensors, or these of the signature\'s keys, instead of all its outputs' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand layers" -l shape -d 'Fix an input\'s shape; `?` stays dynamic, a name ties dimensions together, `KEY=` is a scalar, and `*` in KEY matches several' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand layers" -l platform -d 'The platform to take from a module that was exported for several [default: cpu]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand layers" -s h -l help -d 'Print help'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand graph" -l depth -d 'Levels of calls in the tree [default: all]; parts of a name in a picture [default: the layers]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand graph" -l format -d 'What to write [default: by the extension of --output, else table]' -r -f -a "table\t'Functions and their nodes, as a tree'
json\t''
yaml\t''
dot\t'A picture of the layers, for Graphviz'
svg\t'The same picture, ready to view'
html\t'A page on which to open, search and colour the layers; needs no server'"
complete -c tfinspect -n "__fish_tfinspect_using_subcommand graph" -s o -l output -d 'Write to this file instead of standard output' -r -F
complete -c tfinspect -n "__fish_tfinspect_using_subcommand graph" -l tags -d 'The MetaGraph with exactly these tags [default: the only one, else serve]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand graph" -l signature -d 'The signature or StableHLO function [default: the only one, else serving_default or main]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand graph" -l inputs -d 'Feed these tensors, or these of the signature\'s keys, instead of all its inputs' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand graph" -l outputs -d 'Fetch these tensors, or these of the signature\'s keys, instead of all its outputs' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand graph" -l shape -d 'Fix an input\'s shape; `?` stays dynamic, a name ties dimensions together, `KEY=` is a scalar, and `*` in KEY matches several' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand graph" -l platform -d 'The platform to take from a module that was exported for several [default: cpu]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand graph" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand cost" -l depth -d 'How many parts of a name make its scope [default: about one row for each layer or block]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand cost" -l format -d 'How to print the report' -r -f -a "table\t''
json\t''
yaml\t''"
complete -c tfinspect -n "__fish_tfinspect_using_subcommand cost" -l tags -d 'The MetaGraph with exactly these tags [default: the only one, else serve]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand cost" -l signature -d 'The signature or StableHLO function [default: the only one, else serving_default or main]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand cost" -l inputs -d 'Feed these tensors, or these of the signature\'s keys, instead of all its inputs' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand cost" -l outputs -d 'Fetch these tensors, or these of the signature\'s keys, instead of all its outputs' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand cost" -l shape -d 'Fix an input\'s shape; `?` stays dynamic, a name ties dimensions together, `KEY=` is a scalar, and `*` in KEY matches several' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand cost" -l platform -d 'The platform to take from a module that was exported for several [default: cpu]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand cost" -s h -l help -d 'Print help'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand audit" -l allow -d 'Excuse the findings of this op type; those in Keras\'s metadata are Lambda, NamedPython and KerasMetadata; repeatable' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand audit" -l format -d 'How to print the report' -r -f -a "table\t''
json\t''
yaml\t''"
complete -c tfinspect -n "__fish_tfinspect_using_subcommand audit" -s h -l help -d 'Print help'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand show" -l dir -d 'The SavedModel' -r -F
complete -c tfinspect -n "__fish_tfinspect_using_subcommand show" -l tag_set -d 'The MetaGraph with these tags; without it, the tag sets are listed' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand show" -l signature_def -d 'The signature to print; without it, their names are listed' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand show" -l all -d 'Print every signature of every MetaGraph, and its ops'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand show" -l list_ops -d 'Print the op types that the MetaGraph uses'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand show" -s h -l help -d 'Print help'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l format -d 'How to print the report' -r -f -a "table\t''
json\t''
yaml\t''
markdown\t'For a pull request'"
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l html -d 'Also write the report as one self-contained page, with the graph and a chart of change per layer' -r -F
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l samples -d 'Run over these examples: a .jsonl file, a TFRecord file, or a folder of feeds; repeatable' -r -F
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l batch-size -d 'The samples that run at once [default: 64]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l feed -d 'Inputs for the run, as `tfinspect run` takes them; the rest are made from the seed' -r -F
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l seed -d 'The seed of the inputs that are not fed' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l policy -d 'A YAML file with these flags as its fields. Flags override it, and --ignore adds to it' -r -F
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l fail-on -d 'The changes that give status 1: breaking, nonfinite, signatures, graph, weights, assets, tables, outputs, any, never [default: any]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l max-drift -d 'Fail if a weight\'s relative change is over R; with a pattern, for the weights that it names; repeatable' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l min-agreement -d 'Fail if an output has the same argmax, or value, on less than this share of the examples' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l ignore -d 'Leave out changes whose name or key contains this; with `*` or `?`, matches it whole; repeatable' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l atol -d 'Absolute tolerance [default: 0 for weights; by dtype for outputs]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l rtol -d 'Relative tolerance [default: 0 for weights; by dtype for outputs]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l weight-atol -d '--atol for weights alone' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l weight-rtol -d '--rtol for weights alone' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l output-atol -d '--atol for outputs alone' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l output-rtol -d '--rtol for outputs alone' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l tags -d 'The MetaGraph with exactly these tags [default: the only one, else serve]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l signature -d 'The signature or StableHLO function [default: the only one, else serving_default or main]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l inputs -d 'Feed these tensors, or these of the signature\'s keys, instead of all its inputs' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l outputs -d 'Fetch these tensors, or these of the signature\'s keys, instead of all its outputs' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l shape -d 'Fix an input\'s shape; `?` stays dynamic, a name ties dimensions together, `KEY=` is a scalar, and `*` in KEY matches several' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l platform -d 'The platform to take from a module that was exported for several [default: cpu]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l run -d 'Run every common signature of both, compare the outputs, and find the first node at which they diverge'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -l serving-only -d 'Leave out what no signature reads: optimizer slots, metrics, unused seeds, other functions'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand diff" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand snapshot" -s o -l output -d 'Write to this file instead of standard output' -r -F
complete -c tfinspect -n "__fish_tfinspect_using_subcommand snapshot" -s h -l help -d 'Print help'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -s o -l output -d 'Write the outputs to this .npz, .safetensors, .npy or .json file; with --samples, .jsonl' -r -F
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l samples -d 'Run many examples: .jsonl files with an instance on each line, TFRecord files, feeds, or folders of those' -r -F
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l batch-size -d 'For --samples: the examples that run at once [default: 1024]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l core-inputs -d 'For a split folder: write what enters its core' -r -F
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l core-outputs -d 'For a split folder: write what leaves its core' -r -F
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l grad -d 'Also give gradient/KEY for each of these, from an input cotangent/KEY for each floating-point output' -r -f -a "inputs\t'The floating-point inputs'
variables\t'The trainable variables, by their checkpoint keys'
all\t'Both'"
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l engine -d 'What computes the outputs' -r -f -a "fast\t'Fused SIMD kernels on all cores, planned for the inputs\' shapes'
reference\t'The interpreter that follows the specification op by op'"
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l threads -d 'The most threads to compute on [default: one for each core]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l max-memory -d 'Refuse a run whose tensors need more memory than this, such as 512M or 4G; mapped weights do not count' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l repeat -d 'Run this many more times, and report the median time' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l format -d 'How to print the report' -r -f -a "table\t''
json\t''
yaml\t''"
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l feed -d 'Inputs: an .npz, .safetensors or JSON file, KEY=FILE.npy, or a bare .npy for a single input' -r -F
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l expect -d 'Compare the outputs with these recorded ones; tfconvert takes several, each after its own --feed' -r -F
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l seed -d 'The seed of random inputs' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l rtol -d 'Relative tolerance [default: by dtype, 1e-4 for float32]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l atol -d 'Absolute tolerance [default: by dtype, 1e-5 for float32]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l tags -d 'The MetaGraph with exactly these tags [default: the only one, else serve]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l signature -d 'The signature or StableHLO function [default: the only one, else serving_default or main]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l inputs -d 'Feed these tensors, or these of the signature\'s keys, instead of all its inputs' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l outputs -d 'Fetch these tensors, or these of the signature\'s keys, instead of all its outputs' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l shape -d 'Fix an input\'s shape; `?` stays dynamic, a name ties dimensions together, `KEY=` is a scalar, and `*` in KEY matches several' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l platform -d 'The platform to take from a module that was exported for several [default: cpu]' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l dump -d 'Also write the tensors of the nodes whose names match; `*` and `?` are wildcards; repeatable' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l bisect -d 'Name the first node whose value differs from these recorded intermediates' -r -F
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l stats -d 'Report each tensor\'s range and histogram; a pattern narrows them down' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l bins -d 'For --stats: the bins of each histogram' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l op-library -d 'An MLIR file whose functions define the ops of the same names, in StableHLO\'s or TensorFlow\'s ops' -r -F
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l unknown-ops -d 'What to do with ops that have no StableHLO form' -r -f -a "refuse\t'Refuse the model, and name them all'
custom-call\t'Keep each as a stablehlo.custom_call of the op\'s name'"
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l result-types -d 'The result types of such a node or op type, where the graph does not record them; repeatable' -r
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l random -d 'Make up the inputs that are not fed'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l check-gradients -d 'Compare the gradients with central differences in float64, and name the first node at fault'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l profile -d 'Report the time that each node takes'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -l trap-nan -d 'Fail at the first node that makes a NaN or an infinity'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand run" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand check" -l format -d 'How to print the report' -r -f -a "table\t''
json\t''
yaml\t''"
complete -c tfinspect -n "__fish_tfinspect_using_subcommand check" -s h -l help -d 'Print help'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand recorder" -s h -l help -d 'Print help'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand completions" -s h -l help -d 'Print help'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand man" -s h -l help -d 'Print help'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand help; and not __fish_seen_subcommand_from summary signatures variables tables ops modules layers graph cost audit show diff snapshot run check recorder completions man help" -f -a "summary" -d 'Describe a model on one screen; plain `tfinspect MODEL` does the same'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand help; and not __fish_seen_subcommand_from summary signatures variables tables ops modules layers graph cost audit show diff snapshot run check recorder completions man help" -f -a "signatures" -d 'List the inputs and outputs of every signature'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand help; and not __fish_seen_subcommand_from summary signatures variables tables ops modules layers graph cost audit show diff snapshot run check recorder completions man help" -f -a "variables" -d 'List the weights: a checkpoint\'s variables, and the constants of a frozen graph or a module'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand help; and not __fish_seen_subcommand_from summary signatures variables tables ops modules layers graph cost audit show diff snapshot run check recorder completions man help" -f -a "tables" -d 'List the lookup tables, whether they come from constants, an asset or the checkpoint'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand help; and not __fish_seen_subcommand_from summary signatures variables tables ops modules layers graph cost audit show diff snapshot run check recorder completions man help" -f -a "ops" -d 'Count the ops that a signature reaches, through calls and into embedded modules'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand help; and not __fish_seen_subcommand_from summary signatures variables tables ops modules layers graph cost audit show diff snapshot run check recorder completions man help" -f -a "modules" -d 'List the StableHLO modules that XlaCallModule nodes hold'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand help; and not __fish_seen_subcommand_from summary signatures variables tables ops modules layers graph cost audit show diff snapshot run check recorder completions man help" -f -a "layers" -d 'List the layers with their kinds, output shapes, parameters and FLOPs, as Keras\'s summary does'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand help; and not __fish_seen_subcommand_from summary signatures variables tables ops modules layers graph cost audit show diff snapshot run check recorder completions man help" -f -a "graph" -d 'Show what a signature computes: a tree of functions and nodes, a picture of the layers, or a page to explore'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand help; and not __fish_seen_subcommand_from summary signatures variables tables ops modules layers graph cost audit show diff snapshot run check recorder completions man help" -f -a "cost" -d 'Count the FLOPs, parameter bytes and peak activation memory of one call, by op and by scope'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand help; and not __fish_seen_subcommand_from summary signatures variables tables ops modules layers graph cost audit show diff snapshot run check recorder completions man help" -f -a "audit" -d 'Find Python in Keras\'s metadata, and ops that are not known to be pure: files, network, Python, printing, unknown ops. Runs nothing'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand help; and not __fish_seen_subcommand_from summary signatures variables tables ops modules layers graph cost audit show diff snapshot run check recorder completions man help" -f -a "show" -d 'Print signatures as `saved_model_cli show` does, with its flags'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand help; and not __fish_seen_subcommand_from summary signatures variables tables ops modules layers graph cost audit show diff snapshot run check recorder completions man help" -f -a "diff" -d 'Compare two models by meaning: signatures, graph, weights, assets, tables and, with --run, outputs'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand help; and not __fish_seen_subcommand_from summary signatures variables tables ops modules layers graph cost audit show diff snapshot run check recorder completions man help" -f -a "snapshot" -d 'Describe a model in YAML to commit: signatures, structure, weight hashes and statistics. `diff` accepts it'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand help; and not __fish_seen_subcommand_from summary signatures variables tables ops modules layers graph cost audit show diff snapshot run check recorder completions man help" -f -a "run" -d 'Run a signature, and save or check its outputs'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand help; and not __fish_seen_subcommand_from summary signatures variables tables ops modules layers graph cost audit show diff snapshot run check recorder completions man help" -f -a "check" -d 'Check that a model is whole: checksums, fingerprint, graph, variables and StableHLO modules'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand help; and not __fish_seen_subcommand_from summary signatures variables tables ops modules layers graph cost audit show diff snapshot run check recorder completions man help" -f -a "recorder" -d 'Print a Python script that records a signature\'s inputs and outputs wherever TensorFlow is'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand help; and not __fish_seen_subcommand_from summary signatures variables tables ops modules layers graph cost audit show diff snapshot run check recorder completions man help" -f -a "completions" -d 'Print the shell completions of tfinspect and tfconvert'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand help; and not __fish_seen_subcommand_from summary signatures variables tables ops modules layers graph cost audit show diff snapshot run check recorder completions man help" -f -a "man" -d 'Write the man pages of tfinspect, its commands and tfconvert'
complete -c tfinspect -n "__fish_tfinspect_using_subcommand help; and not __fish_seen_subcommand_from summary signatures variables tables ops modules layers graph cost audit show diff snapshot run check recorder completions man help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
