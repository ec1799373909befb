; Also used for C++. The name and the parameters are inside the declarator, under any number of pointers and scopes.
(function_definition declarator: (_) @declarator body: (_) @body) @function
