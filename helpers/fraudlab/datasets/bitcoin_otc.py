"""Bitcoin OTC (Kumar et al.): real traders' ratings of each other, from -10 to 10."""

from pathlib import Path

import polars as pl

from fraudlab.datasets.table import Table, from_frame
from fraudlab.errors import FraudlabError, first_line
from fraudlab.files import MAPPINGS

MAPPING_FILE = MAPPINGS / "bitcoin_otc.toml"
COLUMNS = {"rater": pl.Int64, "rated": pl.Int64, "rating": pl.Int8, "seconds": pl.Float64}


def read_bitcoin_otc(path: Path | str) -> Table:
    """Read the publisher's file, which `public.find("bitcoin_otc")` locates."""
    return from_frame(read_ratings(path), MAPPING_FILE)


def read_ratings(path: Path | str) -> pl.DataFrame:
    """The columns that the mapping names. The rating is left out, as it holds the label."""
    try:
        ratings = pl.read_csv(path, has_header=False, schema=COLUMNS, glob=False)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise FraudlabError(
            f"{path} is not Bitcoin OTC's otc_network.csv ({first_line(error)}): "
            "run `fraudlab data get bitcoin_otc` to fetch it."
        ) from None
    if ratings.is_empty():
        raise FraudlabError(f"{path} is empty: delete it, and run `fraudlab data get bitcoin_otc`.")
    return ratings.select(
        rating_id=pl.int_range(1, pl.len() + 1),
        time=(pl.col("seconds") * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us")),
        rater="rater",
        rated="rated",
        is_negative=(pl.col("rating") < 0).cast(pl.Int8),
    )
