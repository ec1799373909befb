(function_declaration
  name: [
    (identifier) @name
    (dot_index_expression table: (_) @owner field: (_) @name)
    (method_index_expression table: (_) @owner method: (_) @name)
  ]
  parameters: (_) @parameters
  body: (_)? @body) @function
(assignment_statement
  (variable_list . name: [(identifier) @name (dot_index_expression table: (_) @owner field: (_) @name)] .)
  (expression_list . value: (function_definition parameters: (_) @parameters body: (_)? @body) .)) @function
(field name: (_) @name value: (function_definition parameters: (_) @parameters body: (_)? @body)) @function

(assignment_statement (variable_list . name: (_) @name .) (expression_list . value: (table_constructor) .)) @container
(field name: (_) @name value: (table_constructor)) @container
