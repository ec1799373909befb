(function_definition name: (_) @name parameters: (_) @parameters body: (_) @body) @function
(class_definition name: (_) @name) @container
