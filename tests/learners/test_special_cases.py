"""Methods that must coincide."""

import pytest
from numpy.testing import assert_allclose

import jaxsigma as js
from tests.helpers import record_history

pytestmark = pytest.mark.unoptimized


SOFT = js.Boltzmann(temperature=0.5)


TINY_LAMBDA = 1e-30  # keeps the trace, and cannot change a float32


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (js.QSigma(sigma=0.5, target=SOFT), js.QSigma(sigma=0.5, target=SOFT, lambda_=TINY_LAMBDA)),
        (js.Sarsa(behavior=SOFT), js.TrueOnlineSarsa(behavior=SOFT)),
        (js.TD(), js.TrueOnlineTD()),
        (js.TD(), js.TD(lambda_=TINY_LAMBDA)),
        (js.TD(), js.NStepTD(n=1)),
        (js.TD(lambda_=1), js.EmphaticTD(lambda_=1)),
        (js.TD(lambda_=1), js.TDC(lambda_=1)),
        (
            js.QSigma(sigma="random", backup="unified", target=SOFT),
            js.NStepQSigma(n=1, sigma="random", backup="unified", target=SOFT),
        ),
        (js.Sarsa(behavior=SOFT), js.NStepSarsa(n=1, behavior=SOFT)),
        (js.QSigma(sigma=0, target=SOFT), js.NStepExpectedSarsa(n=1, behavior=SOFT)),
        (
            js.QSigma(sigma=0, target=SOFT),
            js.NStepQSigma(n=1, sigma=0.7, form="control_variates", target=SOFT),
        ),
        (js.NStepQSigma(n=4, sigma=1, target=SOFT), js.NStepSarsa(n=4, behavior=SOFT)),
    ],
    ids=lambda learner: learner.name,
)
def test_special_cases_coincide(one, other):
    weights = record_history(one)[1]
    assert abs(weights).max() > 0.1
    assert_allclose(weights, record_history(other)[1], atol=1e-5)
