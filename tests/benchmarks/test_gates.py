"""Each gate spends most of its time in one kernel, or is one whole call of the interface."""

from asv_bench.suite import workloads


def test_sigmoid(gate):
    assert 0 <= gate(workloads.sigmoid(10**5), calls=20).min() < 0.5


def test_sigmoid_mapping(gate):
    assert gate(workloads.predict(20_000, n_features=2)).std() > 0.1


def test_qr_update(gate):
    assert gate(workloads.qr_update(20_000))[0] > 0


def test_genetic(gate):
    report = gate(workloads.genetic((1000, 16, 100, 200))).report
    assert report.objective < report.initial_objective


def test_back_allocation(gate):
    history = gate(workloads.back_allocation(3000)).report.history
    assert history[-1] < history[0]


def test_fit(gate):
    assert gate(workloads.fit((10_000, 20, 100))).report.method == "cholesky"


def test_small_fit(gate):
    assert gate(workloads.fit((150, 4, 20)), calls=50).n_hidden == 20


def test_predict(gate):
    assert gate(workloads.predict(20_000)).std() > 0.1


def test_predict_one_row(gate):
    assert gate(workloads.predict(1), calls=500).shape == (1,)
