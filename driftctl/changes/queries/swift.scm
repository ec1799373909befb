(function_declaration "func" . _ @name body: (_) @body) @function
(init_declaration "init" @name body: (_) @body) @function
(deinit_declaration "deinit" @name body: (_) @body) @function
(class_declaration name: (_) @name) @container
