//! From the arms that a scenario names or describes to those of its plan.

use rsilab_input::Error;
use rsilab_input::document::Node;
use rsilab_input::wording::quoted;
use rsilab_record::{ArmName, ArmRole, ArmSpec, CodeSpec, Part, RuntimeSpec, Start, Tuning};
use rsilab_systems::{PRESETS, Preset};
use rsilab_tasks::Kind;
use serde_json::Value;

use super::start::{StartReader, System};
use crate::format::{ArmSource, PARTS};

pub const KEY: &str = "controls_and_total_resources.arms";

/// The preset in a role that needs nothing but the scenario's start, such as `frozen`.
pub fn arm_with_start(role: ArmRole, start: &Start) -> ArmSpec {
    Preset::in_role(role).expect("every role but `other` has a preset").spec(start)
}

pub(super) struct ArmResolver<'a, 'r> {
    pub reader: &'a mut StartReader<'r>,
    pub system: &'a System,
    pub kind: &'static Kind,
    pub has_workspace: bool,
    pub tuning_every: u64,
}

pub(super) struct Arms {
    /// The presets in their own order, then the scenario's own arms as it lists them.
    pub specs: Vec<ArmSpec>,
    pub needing_model: Option<ArmName>,
}

impl ArmResolver<'_, '_> {
    /// `chosen`, from the command line, picks among the listed arms and the presets.
    pub fn resolve(&mut self, listed: &[ArmSource], chosen: Option<&[String]>, faults: &mut Error) -> Arms {
        let place = if chosen.is_some() { "--arms".to_owned() } else { self.reader.place_of(KEY) };
        let mut sources: Vec<ArmSource> = match chosen {
            None => listed.to_vec(),
            Some(names) => {
                let source = |name: &String| listed.iter().find(|arm| arm.name == *name).cloned();
                names.iter().map(|name| source(name).unwrap_or_else(|| ArmSource::named(name))).collect()
            }
        };
        if sources.is_empty() {
            faults.add(&place, "there are no arms. Name at least one.");
        }
        // The order in which arms are chosen must not change the plan.
        let preset_position = |arm: &ArmSource| Preset::names().iter().position(|name| *name == arm.name);
        let listed_position = |arm: &ArmSource| listed.iter().position(|listed| listed.name == arm.name);
        sources.sort_by_key(|arm| (preset_position(arm).unwrap_or(PRESETS.len()), listed_position(arm)));
        sources.dedup();

        let mut arms = Arms { specs: Vec::new(), needing_model: None };
        for source in &sources {
            let resolved = preset_of(source, listed).and_then(|preset| {
                let spec = self.spec(source, preset, faults)?;
                check_against_earlier(&spec, &arms.specs)?;
                Ok((preset, spec))
            });
            match resolved {
                Ok((preset, spec)) => {
                    arms.needing_model = arms.needing_model.or(preset.is_exploring().then_some(spec.name));
                    arms.specs.push(spec);
                }
                Err(cause) => match self.key_of(source) {
                    Some(key) if chosen.is_none() || !source.is_only_a_name() => {
                        faults.add(self.reader.place_of(&key), cause)
                    }
                    _ => faults.add(&place, cause),
                },
            }
        }
        arms
    }

    /// The path of the last item of `arms` with this arm's name.
    fn key_of(&self, source: &ArmSource) -> Option<String> {
        let has_name = |item: &Node| item.get("name").unwrap_or(item).text().map(str::trim) == Some(&source.name);
        let index = self.reader.root.get(KEY)?.items().iter().rposition(has_name)?;
        Some(format!("{KEY}.{index}"))
    }

    fn spec(&mut self, source: &ArmSource, preset: &Preset, faults: &mut Error) -> Result<ArmSpec, String> {
        let name: ArmName = source.name.parse().map_err(|cause| format!("{cause}. Rename it."))?;
        let key = self.key_of(source).unwrap_or(KEY.to_owned());
        if preset.is_exploring() && !self.has_workspace {
            let subject = if preset.name() == name { "the arm" } else { "the role or preset of the arm" };
            return Err(format!("{subject} {name} is for terminal tasks, as `rsilab explore init` writes them."));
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

fn preset_of(source: &ArmSource, listed: &[ArmSource]) -> Result<&'static Preset, String> {
    let name = source.name.as_str();
    match (Preset::named(name), source.is_only_a_name()) {
        (Some(preset), true) => Ok(preset),
        (Some(_), false) => {
            Err(format!("{} is a preset's name. Give this arm another, and write `like: {name}`.", quoted(name)))
        }
        (None, true) if !listed.contains(source) => {
            let own = listed.iter().filter(|arm| !arm.is_only_a_name()).map(|arm| arm.name.as_str());
            let names: Vec<&str> = Preset::names().into_iter().chain(own).collect();
            Err(format!("there is no arm {}; the arms are {}.", quoted(name), names.join(", ")))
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
