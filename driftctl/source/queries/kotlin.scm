(function_declaration name: (_) @name (function_value_parameters) @parameters (function_body)? @body) @function
(secondary_constructor "constructor" @name (function_value_parameters) @parameters (block)? @body) @function
[(class_declaration name: (_) @name) (object_declaration name: (_) @name)] @container
(enum_entry (identifier) @name (class_body)) @container
