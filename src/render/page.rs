//! What the pages share: one file, which may load nothing.

const STYLE: &str = include_str!("page.css");

/// `title` and `body` are markup already. Only a page with a `script` may run any.
pub fn page(title: &str, styles: &[&str], body: &str, script: Option<&str>) -> String {
    let scripts = if script.is_some() { "; script-src 'unsafe-inline'" } else { "" };
    let script = script.map(|script| format!("<script type=\"module\">\n{script}</script>\n")).unwrap_or_default();
    let page = format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'{scripts}\">\n\
         <title>{title}</title>\n<style>\n{STYLE}{}</style>\n</head>\n<body>\n{body}{script}</body>\n</html>\n",
        styles.concat(),
    );
    // A checkout on Windows may have changed the ends of the included files' lines.
    page.replace('\r', "")
}
