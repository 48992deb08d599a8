"""Writes takeout.zip, shops.csv and deliveries.csv, and prints their true effects."""

from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
import pandas as pd
from scipy.special import expit

from doable.simulation.mailbox import simulate_mailbox

HERE = Path(__file__).parent


def mail(count=1000):
    with TemporaryDirectory() as scratch:
        mbox = Path(scratch) / "mail.mbox"
        truth = simulate_mailbox(mbox, count, 0)
        with ZipFile(HERE / "takeout.zip", "w") as archive:
            undated = ZipInfo("Takeout/Mail/All mail Including Spam and Trash.mbox")
            archive.writestr(undated, mbox.read_bytes(), ZIP_DEFLATED)
    print(f"mail: morning vs evening on replies {truth.effect('send_time', 'morning', 'evening'):+.3f}")


def shops(count=20, days=42):
    """Managers give discounts when business is slow: in weak shops, on weekdays and in the rain."""
    rng, rows = np.random.default_rng(0), count * days
    shop, day = np.repeat(np.arange(count), days), np.tile(pd.date_range("2026-03-02", periods=days), count)
    appeal = rng.normal(0, 0.25, count)[shop]
    weekend, rain = pd.DatetimeIndex(day).day_of_week >= 5, rng.random(rows) < 0.3
    discount = rng.random(rows) < expit(-0.3 - 3 * appeal - 1.2 * weekend + rain)
    staff = rng.poisson(2 + 1.5 * weekend)  # besides the manager

    def usual_visits(discount):
        return np.exp(4 + appeal + 0.35 * weekend - 0.2 * rain + 0.15 * discount)

    def per_visit(discount):
        return 14 * np.exp(-0.05 * discount) * (1 - 0.6 ** (1 + staff))

    visits = rng.poisson(usual_visits(discount) * rng.gamma(100, 0.01, rows))
    revenue = visits * per_visit(discount) * rng.gamma(80, 1 / 80, rows)
    names = [f"shop {number + 1:02}" for number in shop]
    table = {"day": day, "shop": names, "weekend": weekend, "rain": rain, "staff": staff}
    table |= {"discount": discount, "visits": visits, "revenue": revenue.round(2)}
    pd.DataFrame(table).to_csv(HERE / "shops.csv", index=False)
    effect = np.mean(usual_visits(1) * per_visit(1) - usual_visits(0) * per_visit(0))
    print(f"shops: discount on revenue {effect:+.1f}")


def deliveries(rows=1200):
    """Far parcels go by courier more often. From July, packing takes 50% longer."""
    rng = np.random.default_rng(1)
    time = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 365, rows)), "D")
    distance, storm = rng.gamma(4, 50, rows).round(), rng.random(rows) < 0.15
    courier, rush = rng.random(rows) < expit((distance - 280) / 100), rng.random(rows) < 0.3
    hours = (np.exp(2 - 0.6 * rush + rng.normal(0, 0.35, rows)) * np.where(time.month >= 7, 1.5, 1)).round(1)

    def chance(courier):
        return expit(5 - 0.007 * distance - 1.5 * storm - 0.28 * hours + 1.2 * courier)

    table = {"time": time, "distance_km": distance.astype(int), "storm": storm}
    table |= {"carrier": np.where(courier, "courier", "post"), "rush": rush, "packing_hours": hours}
    table["on_time"] = rng.random(rows) < chance(courier)
    pd.DataFrame(table).to_csv(HERE / "deliveries.csv", index=False)
    print(f"deliveries: courier vs post on being on time {np.mean(chance(1) - chance(0)):+.3f}")


if __name__ == "__main__":
    mail()
    shops()
    deliveries()
