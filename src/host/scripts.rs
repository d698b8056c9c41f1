//! The script of a code point, as ICU numbers them.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use unicode_script::UnicodeScript;

use super::call::{Kernel, kernel};

pub const KERNELS: &[Kernel] = &[kernel("UnicodeScript", |call| {
    let numbers: Vec<i64> = call.integers(0)?.into_iter().map(script_number).collect();
    Ok(vec![call.numbers(0, call.shape(0)?, &numbers)?])
})];

/// ISO 15924 codes in the order of ICU's `UScriptCode`, twenty to a line.
const CODES: &str = "
    Zyyy Zinh Arab Armn Beng Bopo Cher Copt Cyrl Dsrt Deva Ethi Geor Goth Grek Gujr Guru Hani Hang Hebr
    Hira Knda Kana Khmr Laoo Latn Mlym Mong Mymr Ogam Ital Orya Runr Sinh Syrc Taml Telu Thaa Thai Tibt
    Cans Yiii Tglg Hano Buhd Tagb Brai Cprt Limb Linb Osma Shaw Tale Ugar Hrkt Bugi Glag Khar Sylo Talu
    Tfng Xpeo Bali Batk Blis Brah Cham Cirt Cyrs Egyd Egyh Egyp Geok Hans Hant Hmng Hung Inds Java Kali
    Latf Latg Lepc Lina Mand Maya Mero Nkoo Orkh Perm Phag Phnx Plrd Roro Sara Syre Syrj Syrn Teng Vaii
    Visp Xsux Zxxx Zzzz Cari Jpan Lana Lyci Lydi Olck Rjng Saur Sgnw Sund Moon Mtei Armi Avst Cakm Kore
    Kthi Mani Phli Phlp Phlv Prti Samr Tavt Zmth Zsym Bamu Lisu Nkgb Sarb Bass Dupl Elba Gran Kpel Loma
    Mend Merc Narb Nbat Palm Sind Wara Afak Jurc Mroo Nshu Shrd Sora Takr Tang Wole Hluw Khoj Tirh Aghb
    Mahj Ahom Hatr Modi Mult Pauc Sidd Adlm Bhks Marc Newa Osge Hanb Jamo Zsye Gonm Soyo Zanb Dogr Gong
    Maka Medf Rohg Sogd Sogo Elym Hmnp Nand Wcho Chrs Diak Kits Yezi Cpmn Ougr Tnsa Toto Vith Kawi Nagm
    Aran Gara Gukh Krai Onao Sunu Todr Tutg";

static NUMBERS: LazyLock<FxHashMap<&str, i64>> = LazyLock::new(|| CODES.split_whitespace().zip(0..).collect());

/// -1 for what is no code point. A surrogate, and a script that is newer than the list, are unknown.
fn script_number(code: i64) -> i64 {
    if !(0..=i64::from(u32::from(char::MAX))).contains(&code) {
        return -1;
    }
    let known = char::from_u32(code as u32).and_then(|character| NUMBERS.get(character.script().short_name()));
    *known.unwrap_or(&NUMBERS["Zzzz"])
}
