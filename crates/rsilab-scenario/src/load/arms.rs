//! From the arms that a scenario names or describes to those of its plan.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rsilab_input::Error;
use rsilab_input::document::Node;
use rsilab_input::wording::{quoted, suggestion};
use rsilab_record::{ArmName, ArmRole, ArmSpec, CodeSpec, Part, RuntimeSpec, Start, Tuning};
use rsilab_systems::{PRESETS, Preset, Rival};
use rsilab_tasks::Kind;
use serde_json::Value;
use strum::VariantArray;

use super::start::{StartReader, System};
use super::systems::{SYSTEM_FILE, folder_arm, rival_arm};
use crate::format::{ArmItem, ArmSource, PARTS};

pub const KEY: &str = "controls_and_total_resources.arms";

/// The preset in a role that needs nothing but the scenario's start, such as `frozen`.
pub fn arm_with_start(role: ArmRole, start: &Start) -> ArmSpec {
    Preset::in_role(role).expect("every role but `system` and `other` has a preset").spec(start)
}

pub(super) struct ArmResolver<'a, 'r> {
    pub reader: &'a mut StartReader<'r>,
    pub system: &'a System,
    pub kind: &'static Kind,
    pub has_workspace: bool,
    pub has_model: bool,
    pub tuning_every: u64,
}

#[derive(Default)]
pub(super) struct Arms {
    /// The presets in their own order, the scenario's own arms as it lists them, and then the systems as they were given.
    pub specs: Vec<ArmSpec>,
    /// Their names as they were given.
    pub given: Vec<ArmName>,
    pub needing_model: Option<ArmName>,
    pub packages_needed: Vec<(ArmName, &'static str)>,
    pub pythons: BTreeMap<ArmName, PathBuf>,
}

impl ArmResolver<'_, '_> {
    /// `chosen`, from the command line under `flag`, picks among the listed arms, the presets and the systems.
    pub fn resolve(&mut self, items: &[ArmItem], chosen: Option<&[String]>, flag: &str, faults: &mut Error) -> Arms {
        let place = if chosen.is_some() { flag.to_owned() } else { self.reader.place_of(KEY) };
        let listed: Vec<ArmSource> = items.iter().filter_map(ArmItem::source).collect();
        let words: Vec<&str> = match chosen {
            None => items.iter().map(ArmItem::word).collect(),
            Some(names) => names.iter().map(String::as_str).collect(),
        };
        if words.is_empty() {
            faults.add(&place, "there are no arms. Name at least one.");
        }
        let source =
            |word: &str| listed.iter().find(|arm| arm.name == word).cloned().or_else(|| ArmSource::preset(word));
        let sources =
            if chosen.is_some() { words.iter().filter_map(|word| source(word)).collect() } else { listed.clone() };
        let mut arms = self.resolve_own(sources, &listed, chosen.map(|_| place.as_str()), faults);
        for word in items.iter().map(ArmItem::word).filter(|word| !words.contains(word) && source(word).is_none()) {
            if word.to_lowercase().parse::<Rival>().is_err() && !self.reader.folder.join(word).exists() {
                faults.add(self.place_of(word), unknown_arm(word, &listed));
            }
        }
        for word in words {
            let is_listed = items.iter().any(|item| item.word() == word);
            let base = if is_listed { self.reader.folder } else { Path::new("") };
            let place = if chosen.is_some() { place.clone() } else { self.place_of(word) };
            let name = match source(word) {
                Some(source) => source.name.parse().ok(),
                None => faults.keep(self.add_system(word, &base.join(word), &listed, &mut arms, &place)),
            };
            arms.given.extend(name.filter(|name| !arms.given.contains(name)));
        }
        arms
    }

    fn add_system(
        &mut self,
        word: &str,
        folder: &Path,
        listed: &[ArmSource],
        arms: &mut Arms,
        place: &str,
    ) -> Result<ArmName, Error> {
        let folder = folder.parent().filter(|_| folder.ends_with(SYSTEM_FILE)).unwrap_or(folder);
        let spec = match word.to_lowercase().parse::<Rival>() {
            Ok(rival) => {
                let spec = rival_arm(rival, self.has_model, self.system, self.reader);
                arms.needing_model = arms.needing_model.or(rival.needs_model().then_some(spec.name));
                arms.packages_needed.extend(rival.package().map(|package| (spec.name, package)));
                spec
            }
            Err(_) if folder.join(SYSTEM_FILE).is_file() => {
                let (spec, python) = folder_arm(folder, self.system, self.reader)?;
                arms.pythons.extend(python.map(|python| (spec.name, python)));
                spec
            }
            Err(_) if folder.is_dir() => {
                let cause =
                    format!("the folder {} has no {SYSTEM_FILE}. Write one, with `run: COMMAND`.", quoted(word));
                return Err(Error::new(place, cause));
            }
            Err(_) if word.contains('/') => {
                return Err(Error::new(
                    place,
                    format!("there is no folder {}. Name one with a {SYSTEM_FILE}.", quoted(word)),
                ));
            }
            Err(_) => return Err(Error::new(place, unknown_arm(word, listed))),
        };
        check_against_earlier(&spec, &arms.specs).map_err(|cause| Error::new(place, cause))?;
        arms.specs.push(spec);
        Ok(arms.specs[arms.specs.len() - 1].name)
    }

    /// `flag` is where they were chosen, if not in the scenario.
    fn resolve_own(
        &mut self,
        mut sources: Vec<ArmSource>,
        listed: &[ArmSource],
        flag: Option<&str>,
        faults: &mut Error,
    ) -> Arms {
        // The order in which arms are chosen must not change the plan.
        let preset_position = |arm: &ArmSource| Preset::names().iter().position(|name| *name == arm.name);
        let listed_position = |arm: &ArmSource| listed.iter().position(|listed| listed.name == arm.name);
        sources.sort_by_key(|arm| (preset_position(arm).unwrap_or(PRESETS.len()), listed_position(arm)));
        sources.dedup();

        let mut arms = Arms::default();
        for source in &sources {
            let resolved = preset_of(source).and_then(|preset| {
                let spec = self.spec(source, preset, faults)?;
                check_against_earlier(&spec, &arms.specs)?;
                Ok((preset, spec))
            });
            match resolved {
                Ok((preset, spec)) => {
                    arms.needing_model = arms.needing_model.or(preset.is_exploring().then_some(spec.name));
                    arms.specs.push(spec);
                }
                Err(cause) => match flag.filter(|_| source.is_only_a_name()) {
                    Some(flag) => faults.add(flag, cause),
                    None => faults.add(self.place_of(&source.name), cause),
                },
            }
        }
        arms
    }

    /// The path of the last item of `arms` with this name, or else of the list.
    fn key_of(&self, name: &str) -> String {
        let has_name = |item: &Node| item.get("name").unwrap_or(item).text().map(str::trim) == Some(name);
        let index = self.reader.root.get(KEY).and_then(|arms| arms.items().iter().rposition(has_name));
        index.map_or(KEY.to_owned(), |index| format!("{KEY}.{index}"))
    }

    fn place_of(&self, name: &str) -> String {
        self.reader.place_of(&self.key_of(name))
    }

    fn spec(&mut self, source: &ArmSource, preset: &Preset, faults: &mut Error) -> Result<ArmSpec, String> {
        let name: ArmName = source.name.parse().map_err(|cause| format!("{cause}. Rename it."))?;
        let key = self.key_of(&source.name);
        if preset.is_exploring() && !self.has_workspace {
            let subject = if preset.name() == name { "the arm" } else { "the role or preset of the arm" };
            let is_folder = Path::new(name.as_str()).join(SYSTEM_FILE).is_file();
            let hint = if is_folder { format!(" For your own folder, write ./{name}.") } else { String::new() };
            return Err(format!("{subject} {name} is for terminal tasks, as `rsilab explore init` writes them.{hint}"));
        }
        let plain = self.preset_spec(preset)?;
        let mut arm = ArmSpec { name, settings: source.settings.clone(), ..plain.clone() };
        if let Some(editable) = &source.editable {
            arm.editable = in_order(editable);
            arm.installs = in_order(editable);
        }
        if let Some(installs) = &source.installs {
            arm.installs = in_order(installs);
        }
        if let Some(part) = arm.installs.iter().find(|part| !arm.editable.contains(part))
            && source.installs.is_some()
            && arm.tuning.is_none()
        {
            return Err(format!("the arm {name} installs the {part}, which it may not edit. Add it to `editable`."));
        }
        if let Some(paths) = &source.program {
            arm.start.program = self.reader.own_program(paths, &format!("{key}.program"), self.system, faults);
        }
        if let Some(paths) = &source.improver {
            arm.start.improver = self.reader.own_improver(paths, &format!("{key}.improver"), self.system, faults);
        }
        if let Some(path) = &source.history {
            let entries = self.reader.history(path, &format!("{key}.history"), faults);
            arm.start.history = self.starting_history(preset, &entries);
        }
        let has_own_files = source.program.is_some() || source.improver.is_some() || source.history.is_some();
        let is_plain = !has_own_files && ArmSpec { name: plain.name, ..arm.clone() } == plain;
        arm.role = source.role.unwrap_or(if is_plain { preset.role } else { ArmRole::Other });
        if arm.role != ArmRole::Other && !(is_plain && arm.role == preset.role) {
            return Err(format!(
                "the arm {name} cannot have the role `{0}`, since claims count on that arm being exactly what the role \
                 says. Write only `name` and `like: {1}`, or leave `role` out.",
                arm.role,
                Preset::in_role(arm.role).unwrap_or(preset).name()
            ));
        }
        if !is_plain && preset.role == ArmRole::Reference {
            return Err(format!("the arm {name} changes `reference`, which is built in. Start from another preset."));
        }
        arm.description = match &source.description {
            Some(description) => description.clone(),
            None if is_plain => plain.description,
            None => "an arm of the scenario's own".to_owned(),
        };
        Ok(arm)
    }

    fn preset_spec(&mut self, preset: &Preset) -> Result<ArmSpec, String> {
        let mut arm = preset.spec(&self.system.start);
        match preset.role {
            ArmRole::FixedSearch => {
                let is_starlark = arm.start.program.runtime == RuntimeSpec::Starlark;
                let (code, runtime) = rsilab_systems::fixed_search(is_starlark);
                arm.start.improver = self.reader.keep(&code, runtime);
            }
            ArmRole::Reference => {
                let method = (self.kind.reference_method)().ok_or_else(|| {
                    format!(
                        "the task kind `{}` has no reference method: leave `reference` out of the arms.",
                        (self.kind.name)()
                    )
                })?;
                let (program, improver) = method.code();
                let [program, improver]: [CodeSpec; 2] =
                    [program, improver].map(|code| self.reader.keep(&code, RuntimeSpec::Builtin));
                arm.start = Start { program, improver, history: self.starting_history(preset, &[]) };
            }
            ArmRole::ExternalTuning => {
                arm.tuning = Some(Tuning { optimizer: self.reader.optimizer(self.system), every: self.tuning_every });
            }
            _ => arm.start.history = self.starting_history(preset, &self.system.history),
        }
        Ok(arm)
    }

    fn starting_history(&mut self, preset: &Preset, entries: &[Value]) -> rsilab_record::ContentId {
        let first: Option<Value> = preset.first_entry.map(|entry| entry.parse().expect("a preset's entry is JSON"));
        self.reader.artifacts.add(&first.iter().chain(entries).collect::<Vec<_>>())
    }
}

fn unknown_arm(name: &str, listed: &[ArmSource]) -> String {
    let own = listed.iter().filter(|arm| Preset::named(&arm.name).is_none()).map(|arm| arm.name.clone());
    let rivals = Rival::VARIANTS.iter().map(Rival::to_string);
    let names = Vec::from_iter(Preset::names().map(String::from).into_iter().chain(rivals).chain(own));
    let hint = suggestion(name, names.iter().map(String::as_str));
    format!(
        "there is no arm {}. Name a folder with a {SYSTEM_FILE}, or one of {}.{hint}",
        quoted(name),
        names.join(", ")
    )
}

fn preset_of(source: &ArmSource) -> Result<&'static Preset, String> {
    let name = source.name.as_str();
    match (Preset::named(name), source.is_only_a_name()) {
        (Some(preset), true) => Ok(preset),
        (Some(_), false) => {
            Err(format!("{} is a preset's name. Give this arm another, and write `like: {name}`.", quoted(name)))
        }
        (None, _) => match (&source.like, source.role.and_then(Preset::in_role)) {
            (Some(like), _) => Preset::named(like).ok_or_else(|| format!("{} is no preset.", quoted(like))),
            (None, in_role) => Ok(in_role.or(Preset::in_role(ArmRole::Frozen)).expect("`frozen` is a preset")),
        },
    }
}

fn check_against_earlier(arm: &ArmSpec, earlier: &[ArmSpec]) -> Result<(), String> {
    // Some file systems, which hold a folder for each lineage, do not tell letter cases apart.
    if earlier.iter().any(|other| other.name.as_str().eq_ignore_ascii_case(arm.name.as_str())) {
        return Err(format!("two arms are called {}. Rename one.", arm.name));
    }
    match earlier.iter().find(|other| other.role == arm.role && arm.role.is_unique()) {
        Some(other) => Err(format!(
            "{} and {} both have the role `{}`, and a claim needs just one. Give one of them `role: other`.",
            other.name, arm.name, arm.role
        )),
        None => Ok(()),
    }
}

fn in_order(parts: &[Part]) -> Vec<Part> {
    PARTS.into_iter().filter(|part| parts.contains(part)).collect()
}
