import skgwas

project, release = "skgwas", skgwas.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
myst_heading_anchors = 3
default_role = "code"
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_rtype = False


def _skip_inherited_from_scikit_learn(app, what, name, member, skip, options):
    return (
        True if (getattr(member, "__module__", None) or "").startswith("sklearn") or name.endswith("_request") else None
    )


def setup(app):
    app.connect("autodoc-skip-member", _skip_inherited_from_scikit_learn)
