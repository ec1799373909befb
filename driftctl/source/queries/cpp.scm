; The name and the parameters are found inside the declarator, under any number of pointers and scopes.
(function_definition declarator: (_) @declarator body: (_) @body) @function
[
  (class_specifier name: (_) @name body: (_))
  (struct_specifier name: (_) @name body: (_))
  (union_specifier name: (_) @name body: (_))
  (namespace_definition name: (_) @name)
] @container
