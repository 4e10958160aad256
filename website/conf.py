"""Sphinx's settings."""

project = html_title = "Fraud Detection with Graph Neural Networks"
root_doc = "README"  # so that links to README.md resolve; the build copies it to index.html
extensions = ["myst_nb", "sphinx.ext.githubpages"]
highlight_language = "none"
smartquotes_action = "q"  # quotes only: the two hyphens of an option are not a dash
add_module_names = False
toc_object_entries = False
maximum_signature_line_length = 88

nb_execution_mode = "off"
myst_enable_extensions = ["dollarmath", "html_image"]
myst_heading_anchors = 6
# As on a Git host, "$5 and $10" is money.
myst_dmath_allow_space = myst_dmath_allow_digits = False
myst_dmath_double_inline = True

mathjax_path = "mathjax/tex-svg.js"
mathjax4_config = {"options": {"enableMenu": False}}  # it would load files that are left out

html_theme = "sphinx_book_theme"
html_theme_options = {
    "navbar_persistent": [],  # or there are two search boxes and two menu buttons
    "use_download_button": False,
    "use_fullscreen_button": False,
    "footer_content_items": [],
    "search_bar_text": "Search the course",
}
html_static_path = ["static"]
html_context = {"default_mode": "auto"}  # light or dark, as the reader's system is
html_favicon = "static/icon.svg"
html_css_files = ["site.css"]
html_js_files = ["site.js"]
html_copy_source = html_use_index = html_domain_indices = False
