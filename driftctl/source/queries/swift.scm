; The grammar also calls a return type `name`, so the parser reads the name from the first such field.
(function_declaration "(" @parameters ")" @parameters_end body: (_) @body) @function
(init_declaration "init" @name "(" @parameters ")" @parameters_end body: (_) @body) @function
(deinit_declaration "deinit" @name body: (_) @body) @function
(property_declaration name: (pattern) @name computed_value: (_) @body) @function
(class_declaration name: (_) @name) @container
