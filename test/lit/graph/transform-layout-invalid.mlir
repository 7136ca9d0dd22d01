// RUN: npu-opt %s --split-input-file --verify-diagnostics --graph-transform-layout

// expected-error @+1 {{row 0: there is no operator 'graph.convolution'}}
module attributes {npuc.target = "{\"extends\": \"x86-64-v3\", \"layouts\": [{\"op\": \"graph.convolution\"}]}"} {}

// -----

// expected-error @+1 {{'graph.relu' has the operands (x), but the row has 2}}
module attributes {npuc.target = "{\"extends\": \"x86-64-v3\", \"layouts\": [{\"op\": \"graph.relu\", \"operands\": [null, null]}]}"} {}

// -----

// expected-error @+1 {{row 0: "(i) -> (j)": use of undeclared identifier}}
module attributes {npuc.target = "{\"extends\": \"x86-64-v3\", \"layouts\": [{\"op\": \"graph.relu\", \"result\": \"(i) -> (j)\"}]}"} {}

// -----

// expected-error @+1 {{the only symbol is 'lanes'}}
module attributes {npuc.target = "{\"extends\": \"x86-64-v3\", \"layouts\": [{\"op\": \"graph.relu\", \"result\": \"(i)[v] -> (i floordiv v, i mod v)\"}]}"} {}

// -----

// expected-error @+1 {{must hold every digit of every dimension exactly once}}
module attributes {npuc.target = "{\"extends\": \"x86-64-v3\", \"layouts\": [{\"op\": \"graph.relu\", \"operands\": [\"(i, j) -> (i)\"]}]}"} {}

// -----

// expected-error @+1 {{"if_constant" must be a list of positions in "operands"}}
module attributes {npuc.target = "{\"extends\": \"x86-64-v3\", \"layouts\": [{\"op\": \"graph.relu\", \"if_constant\": [0]}]}"} {}
