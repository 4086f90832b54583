use batch_core::prelude::*;
use serde::Deserialize;

use crate::support::*;

const ANA: &str = "<p><id>1</id><full_name>Ana</full_name></p>";

fn people(content: impl AsRef<[u8]>) -> Xml<Person> {
    Xml::from(file("in.xml", content))
}

#[test]
fn entities_and_cdata_are_joined_and_spaces_kept() {
    let xml = "<a><n>R&amp;D &#233; <![CDATA[<x>]]></n><n> a<!-- b -->\r\nc </n><n/></a>";
    assert_eq!(all(Xml::<String>::from(file("a.xml", xml))).clean(), ["R&D é <x>", " a\nc ", ""]);
}

#[test]
fn fields_come_from_elements_attributes_and_text() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Price {
        #[serde(rename = "@currency")]
        currency: String,
        #[serde(rename = "$text")]
        amount: f64,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Product {
        id: u8,
        tag: Vec<String>,
        unit_price: Price,
        note: Option<String>,
        stock: Option<u8>,
    }
    let xml = r#"<?xml version="1.0"?><!DOCTYPE all><s:all xmlns:s="u"><s:product id="7" note="x">
        <tag>a</tag><UnitPrice currency="EUR"> 1.5 </UnitPrice><other><id>9</id></other><tag>b</tag>
        <note xsi:nil="true"/><stock/></s:product></s:all>"#;
    let unit_price = Price { currency: "EUR".into(), amount: 1.5 };
    let product =
        Product { id: 7, tag: vec!["a".into(), "b".into()], unit_price, note: None, stock: None };
    assert_eq!(all(Xml::<Product>::from(file("a.xml", xml))).clean(), [product]);
}

#[test]
fn a_named_element_is_found_at_any_depth() {
    let xml =
        format!("<all><made>today</made><team>{ANA}{ANA}</team><team><x>{ANA}</x></team></all>");
    assert_eq!(all(people(&xml).element("p")).clean().len(), 3);
    check_restarts(|| people(&xml).element("p"));
    all(people(&xml).element("person")).fails(&["no `<person>`"]);
    assert_eq!(all(people("<all><made>today</made></all>").element("p")).clean(), []);
    assert_eq!(all(people(ANA).element("p")).clean(), [person(1, "Ana")]);
}

#[test]
fn an_enum_takes_its_variant_from_the_element() {
    #[derive(Debug, PartialEq, Deserialize)]
    enum Entry {
        P(Person),
        Count(u8),
    }
    let read = all(Xml::<Entry>::from(file("a.xml", format!("<a>{ANA}<count>1</count></a>"))));
    assert_eq!(read.clean(), [Entry::P(person(1, "Ana")), Entry::Count(1)]);
}

#[test]
fn the_declared_encoding_is_used() {
    let xml = b"<?xml version='1.0' encoding='ISO-8859-1'?><a><p id='1' full_name='Jos\xE9'/></a>";
    assert_eq!(all(people(xml)).clean(), [person(1, "José")]);
}

#[test]
fn a_bad_item_is_passed_over_whole() {
    for (inside, word) in [
        ("<id>x</id><full_name/>", "`id`, value \"x\""),
        ("<id>1</id>", "`full_name` is missing"),
        ("<id>1</id><id>2</id><full_name/>", "twice"),
        ("<id>1</id><full_name>a <b>b</b></full_name>", "holds others"),
        ("<id>1</id><full_name>&secret;</full_name>", "`&secret;`"),
    ] {
        let xml = format!("<!DOCTYPE a [<!ENTITY secret \"x\">]><a>\n<p>{inside}</p>{ANA}</a>");
        assert_eq!(all(people(xml)).one_bad(&["line 2", word]), [person(1, "Ana")]);
    }
}

#[test]
fn a_broken_document_fails() {
    let whole =
        format!("<a><!-- c -->{ANA}<p id=\"2\"><full_name><![CDATA[x]]>&amp;</full_name></p></a>");
    for length in 1..whole.len() {
        all(people(&whole[..length])).fails(&["in.xml, line 1", "cut short"]);
    }
    all(people("<a>\n<p><id>1</di></p></a>")).fails(&["line 2", "</di>"]);
    all(people("<a></b>")).fails(&["</b>"]);
    all(people("<a/><a/>")).fails(&["second root"]);
    all(people("id,full_name")).fails(&["outside the root"]);
    all(people("")).fails(&["empty"]);
    all(people("<a>".repeat(10_000))).fails(&["128 deep"]);
    all(people("<a>".repeat(10_000)).element("p")).fails(&["128 deep"]);
}
