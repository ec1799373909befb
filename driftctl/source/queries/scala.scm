(function_definition name: (_) @name body: (_) @body) @function
[
  (class_definition name: (_) @name)
  (object_definition name: (_) @name)
  (trait_definition name: (_) @name)
  (enum_definition name: (_) @name)
] @container
