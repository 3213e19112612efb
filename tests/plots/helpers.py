"""Reading the text of figures."""


def get_legend_labels(figure):
    return [text.get_text().strip() for text in figure.axes[0].get_legend().texts]


def get_panel_titles(figure):
    return [axes.get_title() for axes in figure.axes if axes.get_title()]
