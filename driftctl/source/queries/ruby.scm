(method name: (_) @name parameters: (_)? @parameters body: (_)? @body) @function
(singleton_method name: (_) @name parameters: (_)? @parameters body: (_)? @body) @function
[(class name: (_) @name) (module name: (_) @name)] @container

; A test is named by its title.
(call
  method: (identifier) @_runner
  arguments: (argument_list . (string) @name)
  block: (_) @body
  (#match? @_runner "^x?(it|test|specify|scenario)$")) @function
(call
  method: (identifier) @_runner
  arguments: (argument_list . (_) @name)
  block: (_)
  (#match? @_runner "^x?(describe|context)$")) @container
