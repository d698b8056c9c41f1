//! Trains a model by gradient descent, from the module that `tfconvert --grad variables --weights` wrote.
//!
//! `docs/gradients.md` has the commands. The model's only floating-point output must be a scalar called `loss`.

use std::error::Error;

use tfinspect::{Model, Selection, SessionOptions, Tensor, files};

const RATE: f32 = 0.2;
const STEPS: usize = 50;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [module, weights, batch, destination] = arguments.as_slice() else {
        return Err("usage: train STEP.mlir WEIGHTS.safetensors BATCH.npz TRAINED.safetensors".into());
    };
    let session = Model::open(module)?.session(&Selection::new(), &SessionOptions::default())?;
    let mut weights = files::read_tensors(weights)?;
    let batch = files::read_tensors(batch)?;

    for step in 0..STEPS {
        let outputs = session.run(weights.iter().chain(&batch).map(|(key, value)| (key, value.clone())))?;
        if step % 10 == 0 {
            println!("step {step}: loss {:.4}", outputs["loss"].to_vec::<f32>()?[0]);
        }
        for (key, weight) in &mut weights {
            // A variable that is not trainable has no gradient.
            let Some(gradient) = outputs.get(&format!("gradient/{key}")) else { continue };
            let pairs = weight.to_vec::<f32>()?.into_iter().zip(gradient.to_vec::<f32>()?);
            let moved: Vec<f32> = pairs.map(|(value, slope)| value - RATE * slope).collect();
            *weight = Tensor::from_slice(weight.shape(), &moved)?;
        }
    }
    files::write_tensors(destination, &weights)?;
    Ok(())
}
