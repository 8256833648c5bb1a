"""A tool's argument schema, from the syntax tree of the pydantic class that declares it.

It is spelled out here, key order included, as the reference shows it to a model. Asking pydantic would tie the
official dataset's digest to the installed version of pydantic.
"""

import ast

from thinkingbox_data.tasks import Json
from thinkingbox_loaders.release.modules import Module, assignments

_SCALARS: dict[str, Json] = {
    "str": {"type": "string"},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "bool": {"type": "boolean"},
    "datetime": {"format": "date-time", "type": "string"},
    "Decimal": {"type": "string"},
}
_NULL = {"type": "null"}
_LIMITS = {"ge": "minimum", "le": "maximum", "min_length": "minLength"}
_SETTINGS = {"default", "description", "examples", "alias", *_LIMITS}


def class_schema(module: Module, name: ast.expr) -> Json:
    found = module.find_class(name.id) if isinstance(name, ast.Name) else None
    if found is None:
        raise module.refusal(name)
    home, definition = found
    bases = [ast.unparse(base) for base in definition.bases]
    if bases == ["BaseModel"]:
        schema = _model(home, definition)
    elif bases in (["str", "Enum"], ["Enum"]):
        schema = {"enum": [home.literal(value) for value in assignments(definition).values()], "type": "string"}
    else:
        raise module.refusal(name)
    if description := ast.get_docstring(definition):
        schema["description"] = description
    return _in_order(schema | {"title": definition.name})


def _model(module: Module, definition: ast.ClassDef) -> Json:
    schema: Json = {"type": "object", "properties": {}}
    for line in definition.body:
        if isinstance(line, ast.AnnAssign) and not ast.unparse(line.annotation).startswith("ClassVar"):
            settings = _settings(module, line.value)
            name = settings.get("alias", ast.unparse(line.target))
            schema["properties"][name] = _field(module, name, line.annotation, settings)
            if not settings.keys() & {"default", "default_factory"}:
                schema.setdefault("required", []).append(name)
    options = getattr(assignments(definition).get("model_config"), "keywords", [])
    if any(option.arg == "extra" and module.literal(option.value) == "forbid" for option in options):
        schema["additionalProperties"] = False
    return schema


def _settings(module: Module, value: ast.expr | None) -> Json:
    settings: Json = {}
    match value:
        case ast.Call(ast.Name("Field"), arguments, keywords):
            if arguments:
                settings["default"] = module.literal(arguments[0])
            for keyword in keywords:
                if keyword.arg == "default_factory":
                    settings[keyword.arg] = True
                elif keyword.arg in _SETTINGS:
                    settings[keyword.arg] = module.literal(keyword.value)
                else:
                    raise module.refusal(keyword)
        case ast.expr():
            settings["default"] = module.literal(value)
    return {name: setting for name, setting in settings.items() if setting is not ...}


def _field(module: Module, name: str, annotation: ast.expr, settings: Json) -> Json:
    kind = _type(module, annotation)
    notes: Json = {key: settings[key] for key in ("default", "description", "examples") if key in settings}
    if "title" in kind:  # a class, whose own keys come first
        return kind | notes
    branches = [branch for branch in kind.get("anyOf", [kind]) if branch != _NULL]
    if limits := {_LIMITS[key]: settings[key] for key in _LIMITS if key in settings}:
        limited = _in_order(branches[0] | limits)
        kind = {"anyOf": [limited, _NULL]} if "anyOf" in kind else limited
    if len(branches) > 1 or "title" not in branches[0]:
        notes["title"] = name.title().replace("_", " ")
    return _in_order(kind | notes)


def _type(module: Module, annotation: ast.expr) -> Json:
    match annotation:
        case ast.Name(name) if name in _SCALARS:
            return dict(_SCALARS[name])
        case ast.Subscript(ast.Name("Optional"), inner) | ast.BinOp(inner, ast.BitOr(), ast.Constant(None)):
            kind = _type(module, inner)
            return {"anyOf": [*kind.get("anyOf", [kind]), _NULL]}
        case ast.Subscript(ast.Name("Union"), ast.Tuple(branches)):
            return {"anyOf": [_type(module, branch) for branch in branches]}
        case ast.Subscript(ast.Name("List" | "list"), inner):
            return {"items": _type(module, inner), "type": "array"}
    return class_schema(module, annotation)


def _in_order(schema: Json) -> Json:
    return dict(sorted(schema.items()))
