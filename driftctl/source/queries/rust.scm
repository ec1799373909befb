(function_item name: (_) @name parameters: (_) @parameters body: (_) @body) @function
(impl_item type: (_) @name) @container
(trait_item name: (_) @name) @container
(mod_item name: (_) @name) @container
