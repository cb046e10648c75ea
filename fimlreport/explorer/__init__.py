"""The ipywidgets application, the magics, and the kernel's half of the JupyterLab extension."""
