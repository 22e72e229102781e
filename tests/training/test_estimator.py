import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from glassnet import Classifier, load_data


@parametrize_with_checks([Classifier(hidden=(16,))])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_a_grid_search_over_a_pipeline_finds_the_learning_rate_that_learns():
    pipeline = make_pipeline(MinMaxScaler(), Classifier(hidden=(32,)))
    search = GridSearchCV(pipeline, {"classifier__lr": [1e-7, 1e-2]}, cv=3).fit(*load_digits(return_X_y=True))
    assert search.best_params_ == {"classifier__lr": 1e-2}
    assert search.best_score_ > 0.92


def test_convolutions_on_pictures_and_on_rows_with_a_shape():
    data = load_data()
    names = np.array(list("abcdefghij"))
    x, y, new = data.train.inputs, names[data.train.labels], data.test.inputs
    pictures = Classifier("fast", epochs=2).fit(x[..., 0], y)
    rows = Classifier("fast", epochs=2, shape=(28, 28)).fit(x.reshape(-1, 784) / 255, y)
    assert pictures.score(new[..., 0], names[data.test.labels]) > 0.955
    assert np.mean(pictures.predict(new[..., 0]) == rows.predict(new.reshape(-1, 784) / 255)) > 0.99


def test_a_bad_setting_is_a_value_error():
    with pytest.raises(ValueError, match="lr is -1"):
        Classifier(lr=-1).fit([[0], [1]], [0, 1])
