use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::rig::{Rig, assert_ends};
use crate::shop::{FINDING, Shop};

/// The first half of the SHA-256 of "shop".
const ARCHIVE: &str = ".local/share/auditdeck/repro/8d9001d32c6a703d95921a77115050f3/receipts";
const ID: &str = "0a1b2c3d";

/// Copies the stored receipt in under `id`, with one change to its text.
fn install(shop: &Shop, id: &str, from: &str, to: &str) -> PathBuf {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/repro/format-1/.");
    let folder = shop.rig.home.path.join(ARCHIVE).join(id);
    fs::create_dir_all(&folder).unwrap();
    assert!(Command::new("cp").arg("-R").arg(&fixture).arg(&folder).status().unwrap().success());
    let json = fs::read_to_string(fixture.join("receipt.json")).unwrap();
    fs::write(folder.join("receipt.json"), json.replace(ID, id).replacen(from, to, 1)).unwrap();
    folder
}

#[test]
fn a_format_1_receipt_stays_readable() {
    let shop = Shop::new(Rig::bare());
    install(&shop, ID, "{", "\u{feff}{\r\n\"added_later\": 1,");
    let shown = shop.run(&["receipts", "show", "0A1B2C3D"]);
    for part in [
        "Status: exit 0",
        "Revision: the audited commit",
        "the image auditdeck-test:debian",
        "| south",
        "read-only at /src",
        "network: pass",
    ] {
        assert!(shown.stdout.contains(part), "{part}: {shown:?}");
    }
    assert!(shop.run(&["receipts", "list", "--fingerprint", FINDING]).stdout.starts_with(ID));
    assert_eq!(shop.run(&["receipts", "list", "--fingerprint", "auth/reset/token-survives-use"]).stdout, "");
    assert_ends(&shop.run(&["receipts", "list", "--fingerprint", "ordres"]), 2, "unknown fingerprint");
}

#[test]
fn a_bad_receipt_costs_only_itself() {
    let shop = Shop::new(Rig::bare());
    install(&shop, ID, "", "");
    install(&shop, "00000001", "\"format\": 1", "\"format\": 2");
    install(&shop, "00000002", "\"command\"", "");
    let listed = shop.run(&["receipts", "list", "--json"]);
    assert_ends(&listed, 0, "00000001/receipt.json has format 2");
    assert_ends(&listed, 0, "00000002/receipt.json is damaged");
    assert_eq!((shop.listed().len(), listed.json()["problems"].as_array().unwrap().len()), (1, 2));

    fs::write(install(&shop, "00000003", "", "").join("scratch/harness.py"), "changed").unwrap();
    assert_ends(&shop.run(&["receipts", "rerun", "--yes", "00000003"]), 2, "has changed since it was stored");
    assert_ends(&shop.run(&["receipts", "show", "00000004"]), 2, "there is no receipt");
    assert_ends(&shop.run(&["receipts", "show", "../../.."]), 2, "8 hex digits");
}

#[test]
fn a_receipts_text_cannot_drive_the_terminal() {
    let shop = Shop::new(Rig::bare());
    install(&shop, ID, "", "");
    install(&shop, "00000001", "\"command\": [", r#""command": ["\u001b]52;c;eA==\u0007\u009b\n","#);
    for arguments in [&["list"][..], &["show", "00000001"], &["compare", ID, "00000001"]] {
        let printed = shop.run(&[&["receipts"], arguments].concat()).stdout;
        assert!(printed.contains("]52;c;") && !printed.contains(['\x1b', '\x07', '\u{9b}']), "{printed}");
    }
}
