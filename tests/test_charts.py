import networkx as nx

from fraudlab import plots


def test_every_kind_that_a_mapping_allows_gets_its_own_look():
    _, axes = plots.figure("Eight kinds")
    plots.draw_graph(axes, nx.path_graph([(f"kind {number}", 0) for number in range(8)]))
    dots = [each for each in axes.collections if each.get_label().startswith("kind")]
    looks = {(d.get_facecolor().tobytes(), d.get_paths()[0].vertices.tobytes()) for d in dots}
    assert len(looks) == 8
