; Shared by JavaScript and TypeScript.
(function_declaration name: (_) @name parameters: (_) @parameters body: (_) @body) @function
(generator_function_declaration name: (_) @name parameters: (_) @parameters body: (_) @body) @function
(method_definition name: (_) @name parameters: (_) @parameters body: (_) @body) @function

(variable_declarator
  name: (identifier) @name
  value: [(arrow_function body: (_) @body) (function_expression body: (_) @body) (generator_function body: (_) @body)]) @function
; const Row = memo((props) => ...)
(variable_declarator
  name: (identifier) @name
  value: (call_expression
    function: (_) @_wrapper
    arguments: (arguments . [(arrow_function body: (_) @body) (function_expression body: (_) @body)]))
  (#match? @_wrapper "^(React[.])?(memo|forwardRef|useCallback|debounce|throttle)$")) @function
(assignment_expression
  left: [(identifier) @name (member_expression object: (_) @owner property: (_) @name)]
  right: [(arrow_function body: (_) @body) (function_expression body: (_) @body) (generator_function body: (_) @body)]) @function
(pair
  key: (_) @name
  value: [(arrow_function body: (_) @body) (function_expression body: (_) @body) (generator_function body: (_) @body)]) @function
(export_statement
  "default" @name
  value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @function
(arguments (function_expression name: (_) @name parameters: (_) @parameters body: (_) @body) @function)
(parenthesized_expression (function_expression name: (_) @name parameters: (_) @parameters body: (_) @body) @function)
(return_statement (function_expression name: (_) @name parameters: (_) @parameters body: (_) @body) @function)

; A test is named by its title.
(call_expression
  function: [(identifier) @_runner (member_expression object: (identifier) @_runner)]
  arguments: (arguments . (string) @name [(arrow_function body: (_) @body) (function_expression body: (_) @body)])
  (#match? @_runner "^[xf]?(it|test)$")) @function
(call_expression
  function: [(identifier) @_runner (member_expression object: (identifier) @_runner)]
  arguments: (arguments . (string) @name [(arrow_function) (function_expression)])
  (#match? @_runner "^[xf]?(describe|context|suite)$")) @container

(class_declaration name: (_) @name) @container
(variable_declarator name: (identifier) @name value: [(object) (class) (call_expression arguments: (arguments (object)))]) @container
(assignment_expression left: (_) @name right: [(object) (class) (call_expression arguments: (arguments (object)))]) @container
(pair key: (_) @name value: (object)) @container
