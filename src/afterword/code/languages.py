"""What to look for in each language's syntax tree.

To add a language, add a row here and a function in `imports`.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from afterword.code import imports
from afterword.code.imports import Import


class Language(NamedTuple):
    package: str
    """The name of the grammar's package, after `tree_sitter_`."""
    grammar: str
    """The function in that package that returns the grammar."""
    query: str
    """A tree-sitter query, which captures each definition by its kind, together with its `name`.

    A `scope` is no definition itself, and only holds others.
    """
    imports: Callable[[str], Iterator[Import]]


_PYTHON = """
(function_definition name: (_) @name) @function
(class_definition name: (_) @name) @class
(class_definition superclasses: (argument_list [(identifier) (attribute) (subscript)] @extends))
(module (expression_statement (assignment left: (identifier) @name) @constant))
(call function: [(identifier) (attribute)] @calls)
(decorator [(identifier) (attribute)] @calls)
(block) @block
[(import_statement) (import_from_statement)] @import
"""
_SCRIPT = """
[(function_declaration name: (_) @name) (generator_function_declaration name: (_) @name)] @function
(variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression)]) @function
(export_statement (lexical_declaration (variable_declarator name: (identifier) @name) @constant))
((variable_declarator name: (identifier) @name value: (call_expression arguments: (arguments . [
  (arrow_function) (function_expression) (call_expression arguments: (arguments . (arrow_function)))
]))) @function (#match? @name "^[A-Z][a-z]"))
((assignment_expression
  left: (member_expression object: (_) @_of property: (_) @name)
  right: [(arrow_function) (function_expression)]) @function (#match? @_of "^(module[.])?exports$"))
(export_statement "default") @import
(class_declaration name: (_) @name) @class
(class_body (method_definition name: (_) @name) @function)
(call_expression function: [(identifier) (member_expression)] @calls)
(new_expression constructor: [(identifier) (member_expression)] @calls)
[(import_statement) (export_statement source: (_))] @import
((variable_declarator value: (call_expression function: (identifier) @_is)) @import (#eq? @_is "require"))
"""
_JSX = """
((jsx_opening_element name: (identifier) @calls) (#match? @calls "^[A-Z]"))
((jsx_self_closing_element name: (identifier) @calls) (#match? @calls "^[A-Z]"))
"""
_JAVASCRIPT = """
(class_heritage [(identifier) (member_expression)] @extends)
(field_definition property: (_) @name value: (arrow_function)) @function
"""
_TYPESCRIPT = """
(abstract_class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @interface
(type_alias_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @enum
(public_field_definition name: (_) @name value: (arrow_function)) @function
(extends_clause value: (_) @extends)
(extends_type_clause type: (_) @extends)
(implements_clause (_) @implements)
"""
_GO = """
(function_declaration name: (_) @name) @function
(method_declaration receiver: (parameter_list (parameter_declaration) @receiver) name: (_) @name) @function
(type_spec name: (_) @name type: (struct_type)) @struct
(type_spec name: (_) @name type: (interface_type)) @interface
(type_spec name: (_) @name) @type
(source_file (const_declaration (const_spec name: (identifier) @name) @constant))
(field_declaration !name type: (_) @extends)
(interface_type (type_elem (_) @extends))
(call_expression function: [(identifier) (selector_expression)] @calls)
(import_spec) @import
"""
_RUST = """
[(function_item name: (_) @name) (function_signature_item name: (_) @name)] @function
(struct_item name: (_) @name) @struct
(enum_item name: (_) @name) @enum
(trait_item name: (_) @name) @trait
(source_file [(type_item name: (_) @name) @type (const_item name: (_) @name) @constant])
(impl_item type: (_) @name) @scope
(impl_item trait: (_) @implements)
(trait_item bounds: (trait_bounds (_) @extends))
(call_expression function: [(identifier) (field_expression) (scoped_identifier) (generic_function)] @calls)
(token_tree (identifier) @calls . (token_tree))
[(use_declaration) (mod_item !body)] @import
"""
_BY_SUFFIXES = {
    ".py .pyi": Language("python", "language", _PYTHON, imports.of_python),
    ".js .jsx .mjs .cjs": Language("javascript", "language", _SCRIPT + _JAVASCRIPT + _JSX, imports.of_script),
    ".ts .mts .cts": Language("typescript", "language_typescript", _SCRIPT + _TYPESCRIPT, imports.of_script),
    ".tsx": Language("typescript", "language_tsx", _SCRIPT + _TYPESCRIPT + _JSX, imports.of_script),
    ".go": Language("go", "language", _GO, imports.of_go),
    ".rs": Language("rust", "language", _RUST, imports.of_rust),
}
LANGUAGES = {suffix: language for suffixes, language in _BY_SUFFIXES.items() for suffix in suffixes.split()}
