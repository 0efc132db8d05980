//! Follows the relative links of the README and of the pages in `docs/`.

use std::path::{Path, PathBuf};

use regex::Regex;

use super::{ROOT, fence, read};

fn pages() -> Vec<PathBuf> {
    let files = Path::new(ROOT).join("docs").read_dir().unwrap();
    let files = files.map(|file| Path::new("docs").join(file.unwrap().file_name()));
    files.filter(|file| file.extension().is_some_and(|it| it == "md")).collect()
}

fn prose(page: &Path) -> String {
    fence().replace_all(&read(page), "").into_owned()
}

/// Where the page's relative links lead, as written.
fn targets(page: &Path) -> Vec<String> {
    let link = Regex::new(r"\]\(([^):\s]+)\)").unwrap();
    link.captures_iter(&prose(page)).map(|link| link[1].to_owned()).collect()
}

/// The anchor that GitHub gives a line, if that is a heading.
fn anchor(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase();
    Some(
        title.replace(' ', "-").replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), ""),
    )
}

fn resolves(page: &Path, target: &str) -> bool {
    let (file, wanted) = target.split_once('#').unwrap_or((target, ""));
    let file = if file.is_empty() { page.to_owned() } else { page.parent().unwrap().join(file) };
    Path::new(ROOT).join(&file).exists()
        && (wanted.is_empty() || prose(&file).lines().filter_map(anchor).any(|it| it == wanted))
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages().into_iter().chain(["README.md".into()]) {
        let targets = targets(&page).into_iter().filter(|target| !resolves(&page, target));
        broken.extend(targets.map(|target| format!("{}: {target}", page.display())));
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let linked = Vec::from_iter(targets(Path::new("README.md")).into_iter().map(PathBuf::from));
    let missing = Vec::from_iter(pages().into_iter().filter(|page| !linked.contains(page)));
    assert!(missing.is_empty(), "{missing:?}");
}
