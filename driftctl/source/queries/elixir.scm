; Each clause is a function, like an overload. Its guard counts among its parameters.
(call
  target: (identifier) @_keyword
  (arguments
    .
    [
      (identifier) @name
      (call target: (identifier) @name (arguments) @parameters)
      (binary_operator
        left: (call target: (identifier) @name (arguments) @parameters)
        operator: "when"
        right: (_) @parameters_end)
    ]
    (keywords)? @body)
  (do_block)? @body
  (#match? @_keyword "^def(macro)?p?$")) @function
(call
  target: (identifier) @_keyword
  (arguments . (alias) @name)
  (#match? @_keyword "^def(module|protocol|impl)$")) @container

; A test is named by its title.
(call target: (identifier) @_runner (arguments . (string) @name) (do_block) @body (#eq? @_runner "test")) @function
(call target: (identifier) @_runner (arguments . (string) @name) (do_block) (#eq? @_runner "describe")) @container
