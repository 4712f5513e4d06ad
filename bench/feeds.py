"""Workloads that load the same parcel scans from a local CSV file and from a file of another kind."""

from timing import timed
from workloads import COPY_FLOW, SCAN, Race, Setting, prepare_scans

WIDTHS = "{ parcel: 12, leg: 2, depot: 6, weight: 10, scanned: 19, status: 30 }"


def against_csv(setting: Setting, way: str, file: str) -> Race:
    """`file` has the keys that both write and read the other file."""
    prepare_scans(setting, int(2_000_000 * setting.scale))
    setting.dwh.execute(f"CREATE TABLE all_scans ({SCAN})")
    setting.src.execute(f"\\copy scans TO '{setting.folder}/scans.csv' (FORMAT csv, HEADER)")
    (setting.folder / "export.yaml").write_text(f"steps: {{ out: {{ target: {{ from: src.scans, {file} }} }} }}")
    timed(f"{setting.downdraft} run export.yaml", setting.folder)
    return Race("all_scans", None, {"CSV file": COPY_FLOW % "{ file: scans.csv }", way: COPY_FLOW % f"{{ {file} }}"})


def feed_fixed(setting: Setting) -> Race:
    return against_csv(setting, "fixed-width file", f"file: scans.txt, format: fixed, widths: {WIDTHS}")


def feed_s3(setting: Setting) -> Race:
    return against_csv(setting, "Parquet on S3", f"file: 's3://{setting.bucket}/downdraft-bench/scans.parquet'")
