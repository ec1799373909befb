; The name and the parameters are found inside the declarator, under any number of pointers.
(function_definition declarator: (_) @declarator body: (_) @body) @function
