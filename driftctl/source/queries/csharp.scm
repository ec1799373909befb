(method_declaration name: (_) @name parameters: (_) @parameters body: (_)? @body) @function
(constructor_declaration name: (_) @name parameters: (_) @parameters body: (_) @body) @function
(local_function_statement name: (_) @name parameters: (_) @parameters body: (_) @body) @function
(destructor_declaration "~" @prefix name: (_) @name parameters: (_) @parameters body: (_) @body) @function
(operator_declaration "operator" @prefix operator: _ @name parameters: (_) @parameters body: (_) @body) @function
(conversion_operator_declaration "operator" @prefix type: (_) @name parameters: (_) @parameters body: (_) @body) @function
[
  (class_declaration name: (_) @name)
  (struct_declaration name: (_) @name)
  (interface_declaration name: (_) @name)
  (record_declaration name: (_) @name)
] @container
