"""A model for `otstream evaluate --predict`: print the class of each row of a Parquet file.

This one is trained on the training.csv of the working folder. Load your own in its place.
"""

import sys

import numpy as np
import pyarrow.csv
import pyarrow.parquet
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

rows, training = pyarrow.parquet.read_table(sys.argv[-1]), pyarrow.csv.read_csv("training.csv")
model = LinearDiscriminantAnalysis().fit(np.column_stack(training.select(rows.column_names).columns), training["gas"].to_numpy())
print(*model.predict(np.column_stack(rows.columns)), sep="\n")
