(public_field_definition
  name: (_) @name
  value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @function
(abstract_class_declaration name: (_) @name) @container
(internal_module name: (_) @name) @container
(variable_declarator
  name: (identifier) @name
  value: [
    (as_expression (parenthesized_expression [(arrow_function body: (_) @body) (function_expression body: (_) @body)]))
    (satisfies_expression (parenthesized_expression [(arrow_function body: (_) @body) (function_expression body: (_) @body)]))
  ]) @function
(variable_declarator name: (identifier) @name value: [(as_expression (object)) (satisfies_expression (object))]) @container
