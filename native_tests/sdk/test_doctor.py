from affect_runtime.backends import DEVICES
from sdk import doctor
from sdk.cli import main


def test_doctor_reports_each_back_end_and_checks_the_model(capsys, monkeypatch):
    main(["doctor"])  # its status also depends on this machine's speed
    report = capsys.readouterr().out
    assert all(f"\n  {device} " in report for device in DEVICES)
    assert all(line in report for line in ("Microphones:", "on cpu (int8, calibrated)", "Beliefs: right", "Speed:"))
    monkeypatch.setattr(doctor, "stored_belief_error", lambda model: 0.3)
    assert main(["doctor"]) == 1
