//! The `--cpu` and `--features` flags.

use wavesmith_target::Target;

use super::{Failure, Result};

// (A doc comment here would become the description of each command that includes these.)
#[derive(clap::Args, Clone, Debug, Default)]
pub struct TargetArgs {
    /// The GPU or target id, such as gfx942 or gfx942:xnack-; not needed when the input says it
    #[arg(long, value_name = "GPU")]
    pub cpu: Option<String>,

    /// Features to turn on or off, such as +wavefrontsize64,-xnack
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    pub features: Option<String>,
}

impl TargetArgs {
    /// The target that `--cpu` names, with `--features` applied; `None` without `--cpu`.
    pub fn target(&self) -> Result<Option<Target>> {
        let Some(id) = &self.cpu else {
            return Ok(None);
        };
        let target = Target::parse(id).map_err(Failure::usage)?;
        self.apply_features(target).map(Some)
    }

    /// Applies `--features` to a target that the input states.
    pub fn apply_features(&self, target: Target) -> Result<Target> {
        match &self.features {
            Some(features) => target.with_features(features).map_err(Failure::usage),
            None => Ok(target),
        }
    }
}
