// A model from `glassnet export MODEL model.onnx --web`, run in the browser.
import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

// Takes the file's address or its bytes. Gives a function from a picture's file to the model's answer.
export async function loadClassifier(source) {
  const session = await ort.InferenceSession.create(source);
  const [input] = session.inputMetadata;
  if (input.type !== "uint8" || !session.outputNames.includes("sure")) {
    throw new Error("It is not a classifier of ordinary pictures.");
  }
  if (!session.outputNames.includes("classes")) {
    throw new Error("Its class names are out of reach. Export it again, with --web.");
  }
  const [, height, width, channels] = input.shape;

  return async (file) => {
    const pixels = await pixelsOf(file, width, height, channels);
    const pictures = new ort.Tensor("uint8", pixels, [1, height, width, channels]);
    const { probabilities, sure, classes } = await session.run({ pictures });
    const ranking = classes.data.map((label, index) => ({ label, probability: probabilities.data[index] }));
    return { ranking: ranking.toSorted((a, b) => b.probability - a.probability), sure: Boolean(sure.data[0]) };
  };
}

// The whole picture, upright and on white, at the model's size.
async function pixelsOf(file, width, height, channels) {
  const size = { resizeWidth: width, resizeHeight: height, resizeQuality: "high" };
  const canvas = new OffscreenCanvas(width, height).getContext("2d");
  canvas.fillStyle = "white";
  canvas.fillRect(0, 0, width, height);
  canvas.drawImage(await createImageBitmap(file, size), 0, 0);
  const rgba = canvas.getImageData(0, 0, width, height).data;
  if (channels === 3) return Uint8Array.from(rgba.filter((_, index) => index % 4 < 3));
  return Uint8Array.from({ length: width * height }, (_, pixel) => {
    const [red, green, blue] = rgba.subarray(4 * pixel);
    return Math.round(0.299 * red + 0.587 * green + 0.114 * blue);
  });
}
